/* Starting the programs of the local fleet, and finding them again. */
#pragma once

#include "cli/fleet/account.h"
#include "common/base/arena.h"
#include "common/base/buffer.h"

/* A pid may be used again, so a process is known by when it started too. */
typedef struct process_id {
    pid_t pid;
    unsigned long long start_ticks;
    char boot_id[40];
} process_id;

typedef struct launch {
    const char *const *argv; /* ended by NULL; the first is the program's path */
    const account *user;     /* NULL: the caller's */
    const char *variable;    /* "NAME=value" for its environment, or NULL */
    const char *directory;   /* NULL: the root */
} launch;

/* One list after the other. Each ends with NULL; `second` may be NULL. */
const char **join_words(pd_arena *arena, const char *const *first, const char *const *second);

/* Starts a child in a session of its own, with nothing of ours but these three descriptors and a
 * few variables. A descriptor of -1 stands for /dev/null. Returns its pid, or -1. */
pid_t process_start(const launch *what, int in, int out, int errors, pd_error *err);

/* Waits for a child. Returns its status as a shell has it. */
int process_wait(pid_t pid);

/* Runs a program to its end, with `input` (which may be NULL) as its stdin. If it fails, the error
 * quotes what it wrote. */
int process_run(const launch *what, const char *input, pd_error *err);

/* The same between two descriptors. With an `out` of -1, its output counts as what it wrote. */
int process_run_between(const launch *what, int in, int out, pd_error *err);

/* False if there is no such process, or if it has ended. */
bool process_identify(pid_t pid, process_id *id);
bool process_lives(const process_id *id);

/* Sends `signal`, and SIGKILL after `grace_ms`. Returns once the process has ended. */
int process_stop(const process_id *id, int signal, int grace_ms, pd_error *err);

/* Reads a line of /proc/<pid>/stat. False if it is malformed or the process has ended. */
bool parse_process_stat(const char *line, unsigned long long *start_ticks);

/* The line of a program's output that best says why it failed. The caller frees it. */
char *most_telling_line(const char *output);

/* Looks in PATH and the sbin folders. The caller frees the result, which may be NULL. */
char *find_program(const char *name);
