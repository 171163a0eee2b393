/* What the sandbox's log says of one command. */
#pragma once

#include "services/guest-agent/call/call.h"

struct output_line {
    pd_buffer text;
    bool skipping; /* to the line's end, since its start is logged, or went elsewhere */
};

/* A zeroed one logs nothing. */
struct command_log {
    struct agent *agent;
    const Command *command;
    struct defaults *defaults; /* that it started with */
    pid_t pid;
    int64_t start_ms;
    struct output_line lines[2];
};

/* `command` must last as long as the log. */
void command_log_init(struct command_log *log, const struct call *call, const Command *command);
void command_log_done(struct command_log *log);

void command_log_refused(struct command_log *log, const pd_error *cause);
void command_log_started(struct command_log *log, pid_t pid);
void command_log_ended(struct command_log *log, const ExitStatus *exit);

/* Takes all of its output, and logs the lines that no client is `attached` for. */
void command_log_output(struct command_log *log, bool is_stderr, bool attached, const char *data,
                        size_t length);
/* Logs a last line that has no end. */
void command_log_output_end(struct command_log *log, bool is_stderr);
