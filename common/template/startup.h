/* Running a template's start and ready commands in a guest. Not for the loop's thread. */
#pragma once

#include "common/stream/blocking.h"

typedef struct pd_startup_command {
    char **argv;
    size_t argc; /* 0 if there is none */
} pd_startup_command;

typedef struct pd_startup {
    pd_startup_command start, ready;
    /* Both run as the guest's default user and in its folder, unless `account` is set. Then an
     * empty `workdir` is that account's home. */
    const char *account, *workdir;
    int64_t timeout_ms;
    pd_blocking_options options;
    /* On the loop: begins a call of StartProcess in the guest. */
    pd_stream *(*open)(void *user);
    /* Both may be NULL. They are told what happens, and what the start command writes. */
    void (*note)(void *user, const char *text);
    void (*output)(void *user, const void *data, size_t length);
    /* May be NULL. It is asked once a second, and false ends the wait. */
    bool (*is_wanted)(void *user);
    void *user;
} pd_startup;

typedef struct pd_startup_failure {
    char *command;
    char *output; /* its end, as valid UTF-8 */
} pd_startup_failure;

/* Starts the one, and repeats the other until it succeeds. The start command's process is left
 * running. On failure it fills `failure` from `arena`, and the reason is START_FAILED or NOT_READY
 * if a command is to blame. */
int pd_startup_run(const pd_startup *startup, pd_arena *arena, pd_startup_failure *failure,
                   pd_error *err);

/* Adds the end of a failure's output to its message, and is -1. */
int pd_startup_quote(const char *output, pd_error *err);
