#include "common/template/startup.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "paddock/v1/processes.methods.h"

#define START_TAG "start"
#define TAIL_BYTES (4 * PD_KIB)
/* Without a ready command, a start command that fails within this time is a failure. */
#define SETTLE_MS 1000
#define READY_PAUSE_MS 200
#define POLL_MS 25
#define WANTED_INTERVAL_MS 1000
/* Then the other command has its turn. */
#define EVENTS_IN_TURN 64
#define QUOTED_OUTPUT_BYTES 500

struct process {
    const char *role;
    char **argv;
    size_t argc;
    pd_blocking *call; /* NULL unless it runs */
    bool has_started;
    int exit_code;
    pd_buffer tail;
};

struct starting {
    const pd_startup *given;
    struct process start, ready;
    const struct process *blamed;
    int64_t deadline_ms;
    int64_t wanted_until_ms;
};

static void detach(struct process *process)
{
    if (process->call)
        pd_blocking_free(pd_take(process->call));
}

static int launch(struct starting *self, struct process *process, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__Command command = PADDOCK__V1__COMMAND__INIT;
    command.argv = pd_arena_array(&arena, process->argc, sizeof *command.argv);
    for (; command.n_argv < process->argc; command.n_argv++)
        command.argv[command.n_argv] = pd_bytes_of(process->argv[command.n_argv]);
    if (process == &self->start)
        command.tag = START_TAG;
    if (!pd_text_empty(self->given->account)) {
        command.user = (char *)self->given->account;
        command.cwd = pd_bytes_of(*self->given->workdir ? self->given->workdir : "~");
    }
    Paddock__V1__StartProcessRequest request = PADDOCK__V1__START_PROCESS_REQUEST__INIT;
    request.command = &command;
    self->blamed = process;
    process->has_started = false;
    process->call = pd_blocking_open(&self->given->options, self->given->open, self->given->user);
    if (pd_blocking_send(process->call, &request.base, err) < 0)
        return -1;
    return pd_blocking_send(process->call, NULL, err);
}

static void keep_tail(pd_buffer *tail, const uint8_t *data, size_t length)
{
    if (length > 0)
        pd_buffer_append(tail, data, length);
    if (tail->length > TAIL_BYTES)
        pd_buffer_consume(tail, tail->length - TAIL_BYTES);
}

static void take_event(struct starting *self, struct process *process,
                       const Paddock__V1__ProcessEvent *event)
{
    switch (event->kind_case) {
    case PADDOCK__V1__PROCESS_EVENT__KIND_STARTED:
        process->has_started = true;
        pd_buffer_truncate(&process->tail, 0);
        break;
    case PADDOCK__V1__PROCESS_EVENT__KIND_STDOUT_DATA:
    case PADDOCK__V1__PROCESS_EVENT__KIND_STDERR_DATA:
        /* The two share their place in the message. */
        if (process == &self->start && self->given->output)
            self->given->output(self->given->user, event->stdout_data.data, event->stdout_data.len);
        keep_tail(&process->tail, event->stdout_data.data, event->stdout_data.len);
        break;
    case PADDOCK__V1__PROCESS_EVENT__KIND_EXITED:
        process->exit_code = event->exited->code;
        detach(process);
        break;
    default:
        break;
    }
}

static int fail_to_run(const struct process *process, pd_error *err)
{
    bool is_command_at_fault = pd_error_is(err, PD_REASON_COMMAND_NOT_FOUND) ||
                               pd_error_is(err, PD_REASON_USER_NOT_FOUND) ||
                               pd_error_is(err, PD_REASON_FILE_NOT_FOUND);
    if (is_command_at_fault)
        pd_error_set(err, PD_FAILED_PRECONDITION, PD_REASON_START_FAILED, "%s", err->message);
    return pd_wrap(err, "cannot run the %s command", process->role);
}

static int follow(struct starting *self, struct process *process, pd_error *err)
{
    for (int i = 0; i < EVENTS_IN_TURN && process->call && pd_blocking_poll(process->call, POLL_MS);
         i++) {
        pd_autoarena pd_arena arena = {0};
        Paddock__V1__StartProcessResponse *response;
        int received = pd_blocking_receive(process->call, pd_method_start_process.response, &arena,
                                           &response, err);
        if (received == 0)
            pd_error_set(err, PD_UNAVAILABLE, "", "its stream ended before it did");
        if (received <= 0) {
            self->blamed = process;
            return fail_to_run(process, err);
        }
        if (response->event)
            take_event(self, process, response->event);
    }
    return 0;
}

static int fail_not_ready(struct starting *self, pd_error *err)
{
    self->blamed = self->ready.argc ? &self->ready : &self->start;
    double seconds = (double)self->given->timeout_ms / 1000;
    if (self->ready.exit_code)
        return pd_fail_reason(
            err, PD_FAILED_PRECONDITION, PD_REASON_NOT_READY,
            "the ready command did not succeed within %g s; it last exited with %d", seconds,
            self->ready.exit_code);
    return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_NOT_READY,
                          "the %s command did not get through within %g s", self->blamed->role,
                          seconds);
}

static bool is_wanted(struct starting *self)
{
    if (!self->given->is_wanted || pd_monotonic_ms() < self->wanted_until_ms)
        return true;
    self->wanted_until_ms = pd_monotonic_ms() + WANTED_INTERVAL_MS;
    return self->given->is_wanted(self->given->user);
}

/* Waits for a moment, and takes in what both commands have done. */
static int watch(struct starting *self, pd_error *err)
{
    if (*self->given->options.interrupted || !is_wanted(self))
        return pd_fail(err, PD_CANCELLED, "the work was interrupted");
    if (!self->start.call && !self->ready.call)
        pd_sleep_ms(POLL_MS);
    if (follow(self, &self->ready, err) < 0 || follow(self, &self->start, err) < 0)
        return -1;
    /* One that ends well has left a daemon behind, or had only something to prepare. */
    if (self->start.exit_code == 0)
        return 0;
    self->blamed = &self->start;
    return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_START_FAILED,
                          "the start command exited with %d", self->start.exit_code);
}

static int watch_in_time(struct starting *self, pd_error *err)
{
    return pd_monotonic_ms() >= self->deadline_ms ? fail_not_ready(self, err) : watch(self, err);
}

static int await_ready(struct starting *self, pd_error *err)
{
    for (;;) {
        if (launch(self, &self->ready, err) < 0)
            return fail_to_run(&self->ready, err);
        while (self->ready.call)
            if (watch_in_time(self, err) < 0)
                return -1;
        if (self->ready.exit_code == 0)
            return 0;
        for (int64_t end_ms = pd_monotonic_ms() + READY_PAUSE_MS; pd_monotonic_ms() < end_ms;)
            if (watch_in_time(self, err) < 0)
                return -1;
    }
}

/* As a user would have typed it, but for quotes. */
static char *describe(const struct process *process, pd_arena *arena)
{
    bool is_for_shell = process->argc > 2 && strcmp(process->argv[process->argc - 2], "-c") == 0;
    pd_autobuffer pd_buffer text = {0};
    for (size_t i = is_for_shell ? process->argc - 1 : 0; i < process->argc; i++)
        pd_buffer_printf(&text, "%s%s", text.length ? " " : "", process->argv[i]);
    return pd_arena_strdup(arena, pd_buffer_text(&text));
}

static void announce(const struct starting *self, const char *verb, const struct process *process,
                     pd_arena *arena)
{
    if (self->given->note)
        self->given->note(self->given->user,
                          pd_arena_format(arena, "%s: %s", verb, describe(process, arena)));
}

static int run(struct starting *self, pd_arena *arena, pd_error *err)
{
    if (self->start.argc > 0) {
        announce(self, "Starting", &self->start, arena);
        if (launch(self, &self->start, err) < 0)
            return fail_to_run(&self->start, err);
        while (self->start.call && !self->start.has_started)
            if (watch_in_time(self, err) < 0)
                return -1;
    }
    if (self->ready.argc > 0) {
        announce(self, "Waiting until this succeeds", &self->ready, arena);
        return await_ready(self, err);
    }
    for (int64_t end_ms = pd_monotonic_ms() + SETTLE_MS;
         self->start.call && pd_monotonic_ms() < end_ms;)
        if (watch(self, err) < 0)
            return -1;
    return 0;
}

/* What the start command wrote often says why the ready command fails, so it comes first. */
static char *last_output(struct starting *self, pd_arena *arena)
{
    pd_buffer *tail = &self->start.tail;
    if (self->blamed == &self->ready)
        keep_tail(tail, self->ready.tail.data, self->ready.tail.length);
    const char *bytes = pd_buffer_text(tail);
    char *text = pd_arena_copy(arena, bytes, tail->length);
    for (size_t i = 0; i < tail->length; i++)
        if (!text[i])
            text[i] = '?';
    pd_utf8_repair(text);
    return text;
}

int pd_startup_run(const pd_startup *startup, pd_arena *arena, pd_startup_failure *failure,
                   pd_error *err)
{
    struct starting self = {
        .given = startup,
        .start = {"start", startup->start.argv, startup->start.argc},
        .ready = {"ready", startup->ready.argv, startup->ready.argc},
        .deadline_ms = pd_monotonic_ms() + startup->timeout_ms,
    };
    int result = run(&self, arena, err);
    if (result < 0) {
        failure->command = describe(self.blamed, arena);
        failure->output = last_output(&self, arena);
    }
    detach(&self.start);
    detach(&self.ready);
    pd_buffer_done(&self.start.tail);
    pd_buffer_done(&self.ready.tail);
    return result;
}

int pd_startup_quote(const char *output, pd_error *err)
{
    size_t length = strlen(output);
    if (length > 0)
        pd_error_set(err, err->code, err->reason, "%s, after this output: %s", err->message,
                     output + length - PD_MIN(length, QUOTED_OUTPUT_BYTES));
    return -1;
}
