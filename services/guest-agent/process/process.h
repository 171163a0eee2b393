/* A command's process, from its start until it is forgotten. Its states come in this order. */
#pragma once

#include "services/guest-agent/call/call.h"
#include "services/guest-agent/monitor/command_log.h"
#include "services/guest-agent/process/output.h"
#include "services/guest-agent/process/spawn.h"

enum process_state {
    PROCESS_STARTING, /* a thread is spawning it, and no selector finds it */
    PROCESS_RUNNING,
    PROCESS_EXITED,   /* `exit` is final; its last output is still being read */
    PROCESS_FINISHED, /* `output` is final; descendants may live on, and their output is only logged
                       */
    PROCESS_OVER,     /* only the record is left */
};

struct source {
    struct process *process;
    int fd;
    pd_watch *watch;
    size_t left; /* after the exit: how much more may be the process's own */
};

struct input {
    int fd;
    pd_watch *watch;
    pd_list writers; /* those that have something to write, in turn */
    bool mid_line;
};

struct process {
    pd_list link;
    struct process_table *table;
    uint64_t serial; /* unlike a pid, never used twice */
    _Atomic pid_t pid;
    enum process_state state;
    bool hidden;
    pd_arena arena;
    Command *command;
    size_t command_size;
    int64_t start_us;

    struct cgroup *cgroup; /* NULL once the process and all its descendants are gone */
    bool reaped;
    bool killed;
    bool tree_may_be_gone;
    ExitStatus exit;
    pd_timer *timer; /* the timeout; after a kill, the next look at the tree */
    pd_list killers; /* calls that wait for the tree to be gone */

    struct input input;
    struct source sources[2]; /* stdout and stderr */
    struct output output;
    struct command_log log;
    pd_list readers;
    pd_task advance; /* schedule it when a reader comes, goes or has room */
};

/* Takes a StartProcess call with a command, and attaches it once the process runs. */
void process_start(struct process_table *table, struct call *call);

void process_reaped(struct process *process, int wait_status);
/* For when some process that may have been a descendant has ended. */
void process_check_tree(struct process *process);

/* Takes the call. For SIGKILL it answers once all whom it hit are gone. */
void process_signal(struct process *process, int signal, bool main_only, struct call *call);

/* Of a process that is over and has no readers. */
void process_free(struct process *process);
