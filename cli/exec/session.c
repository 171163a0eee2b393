#include "cli/exec/session.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "cli/exec/background.h"
#include "cli/exec/local_io.h"
#include "cli/exec/terminal.h"
#include "cli/frame/interrupt.h"
#include "common/base/clock.h"
#include "common/message/message.h"

enum { MAX_ERROR_TEXT = 4096, INSISTENCE_WINDOW_MS = 2000, RECONNECT_MS = 60000 };

typedef struct session {
    client *api;
    const session_spec *spec;
    pd_arena arena;
    Paddock__V1__StartProcessRequest start;
    Paddock__V1__ProcessSelector process; /* its pid is 0 until it has started */

    pd_stream *events; /* NULL while `reconnect` runs */
    pd_timer *reconnect;
    backoff backoff;
    uint64_t offset;
    uint64_t missed_bytes;
    uint64_t moved_bytes;

    local_io *io;
    local_job reading, writing;
    background calls;

    pd_watch *signals;
    int early_signal; /* came before the process had started */
    int64_t first_interrupt_ms;
    unsigned interrupts;

    bool exited;
    bool finished;
    Paddock__V1__ExitStatus status;
    pd_error failure;
} session;

Paddock__V1__Command *command_new(pd_arena *arena, const char *const *argv)
{
    Paddock__V1__Command *command = pd_message_new(arena, &paddock__v1__command__descriptor);
    while (argv[command->n_argv])
        command->n_argv++;
    command->argv = pd_arena_array(arena, command->n_argv, sizeof *command->argv);
    for (size_t i = 0; i < command->n_argv; i++)
        command->argv[i] = pd_bytes_of(argv[i]);
    return command;
}

static void finish(session *s, const pd_error *failure)
{
    if (!s->finished && failure)
        s->failure = *failure;
    s->finished = true;
}

static void finish_errno(session *s, int errnum, const char *what)
{
    pd_error err;
    pd_error_set_errno(&err, errnum, "%s", what);
    finish(s, &err);
}

static void count_bytes(session *s, size_t count)
{
    s->moved_bytes += count;
    if (s->spec->progress)
        s->spec->progress(s->moved_bytes);
}

static void on_input_taken(void *user, const pd_error *err)
{
    session *s = user;
    /* These say that the process takes no more input, which is its own business. */
    bool declined = err && (err->code == PD_FAILED_PRECONDITION || err->code == PD_NOT_FOUND);
    if (err && !declined && !s->exited)
        finish(s, err);
    else if (!err && s->reading.data.length)
        local_read(s->io, &s->reading, s->spec->input);
}

static void on_input_read(void *user)
{
    session *s = user;
    /* nohup leaves stdin open for writing only, and a terminal that has hung up answers EIO. */
    if (s->reading.error && s->reading.error != EBADF && s->reading.error != EIO) {
        finish_errno(s, s->reading.error, "cannot read the input");
        return;
    }
    Paddock__V1__WriteInputRequest request = PADDOCK__V1__WRITE_INPUT_REQUEST__INIT;
    request.sandbox_id = s->start.sandbox_id;
    request.process = &s->process;
    request.data = (ProtobufCBinaryData){s->reading.data.length, s->reading.data.data};
    request.close = request.data.len == 0;
    count_bytes(s, request.data.len);
    background_call(&s->calls, &pd_method_write_input, &request.base, on_input_taken, s);
}

static Paddock__V1__SignalProcessRequest signal_request(session *s, int number)
{
    Paddock__V1__SignalProcessRequest request = PADDOCK__V1__SIGNAL_PROCESS_REQUEST__INIT;
    request.sandbox_id = s->start.sandbox_id;
    request.process = &s->process;
    request.signal = number;
    return request;
}

static void forward_signal(session *s, int number)
{
    if (number == SIGWINCH && !s->spec->command->terminal)
        return;
    if (!s->process.pid) {
        s->early_signal = number == SIGWINCH && s->early_signal ? s->early_signal : number;
    } else if (number == SIGWINCH) {
        Paddock__V1__TerminalSize size = terminal_size();
        Paddock__V1__ResizeTerminalRequest request = PADDOCK__V1__RESIZE_TERMINAL_REQUEST__INIT;
        request.sandbox_id = s->start.sandbox_id;
        request.process = &s->process;
        request.size = &size;
        background_call(&s->calls, &pd_method_resize_terminal, &request.base, NULL, NULL);
    } else {
        Paddock__V1__SignalProcessRequest request = signal_request(s, number);
        background_call(&s->calls, &pd_method_signal_process, &request.base, NULL, NULL);
    }
}

/* The way out when the process ignores its signals, or cannot be reached. */
static bool user_insists(session *s)
{
    int64_t now = pd_monotonic_ms();
    if (now - s->first_interrupt_ms > INSISTENCE_WINDOW_MS) {
        s->first_interrupt_ms = now;
        s->interrupts = 0;
    }
    return ++s->interrupts >= CLI_INSISTENT_INTERRUPTS;
}

static void on_signal(void *user)
{
    session *s = user;
    for (int number; (number = cli_next_signal());) {
        pd_error err;
        bool ends =
            number != SIGWINCH && (!s->spec->forward_signals || s->exited || user_insists(s));
        if (ends && cli_check_interrupt(&err) < 0)
            finish(s, &err);
        else
            forward_signal(s, number);
    }
}

static void on_started(session *s, uint32_t pid)
{
    if (s->process.pid)
        return;
    s->process.by_case = PADDOCK__V1__PROCESS_SELECTOR__BY_PID;
    s->process.pid = pid;
    if (s->spec->command->open_stdin)
        local_read(s->io, &s->reading, s->spec->input);
    if (s->early_signal)
        forward_signal(s, s->early_signal);
}

static void write_output(session *s, ProtobufCBinaryData data, int fd)
{
    pd_buffer_append(&s->writing.data, data.data, data.len);
    count_bytes(s, data.len);
    local_write(s->io, &s->writing, fd);
}

static void show_event(session *s, const Paddock__V1__ProcessEvent *event)
{
    const session_spec *spec = s->spec;
    if (spec->as_json) {
        pd_json_encode(&event->base, PD_JSON_DEFAULTS, &s->writing.data);
        write_output(s, pd_bytes_of("\n"), spec->output);
    } else if (event->kind_case == PADDOCK__V1__PROCESS_EVENT__KIND_STDOUT_DATA) {
        write_output(s, event->stdout_data, spec->output);
    } else if (event->kind_case == PADDOCK__V1__PROCESS_EVENT__KIND_STDERR_DATA) {
        if (spec->error_text)
            pd_buffer_append(
                spec->error_text, event->stderr_data.data,
                PD_MIN(event->stderr_data.len, MAX_ERROR_TEXT - spec->error_text->length));
        else
            write_output(s, event->stderr_data, spec->errors);
    }
}

static void handle_event(session *s, const Paddock__V1__ProcessEvent *event)
{
    s->backoff = (backoff){0};
    s->offset = PD_MAX(s->offset, event->next_offset);
    if (event->kind_case == PADDOCK__V1__PROCESS_EVENT__KIND_STARTED) {
        on_started(s, event->started->pid);
    } else if (event->kind_case == PADDOCK__V1__PROCESS_EVENT__KIND_MISSED_BYTES) {
        s->missed_bytes += event->missed_bytes;
    } else if (event->kind_case == PADDOCK__V1__PROCESS_EVENT__KIND_EXITED) {
        s->exited = true;
        s->status = *event->exited;
    }
    show_event(s, event);
}

static void on_events_closed(session *s)
{
    pd_error err = *pd_stream_status(s->events);
    pd_stream_cancel(pd_take(s->events));
    if (err.code == PD_OK)
        pd_error_set(&err, PD_INTERNAL, "", "the process's events ended before it did");
    if (client_should_retry(s->api, &s->backoff, &err, pd_monotonic_ms()))
        pd_timer_start(s->reconnect, s->backoff.pause_ms);
    else
        finish(s, &err);
}

static void receive_events(void *user)
{
    session *s = user;
    while (s->events && !s->writing.busy && !s->exited && !s->finished) {
        pd_autoarena pd_arena arena = {0};
        /* AttachProcessResponse is the same on the wire. */
        Paddock__V1__StartProcessResponse *response = NULL;
        pd_stream_event next = pd_stream_receive(
            s->events, &paddock__v1__start_process_response__descriptor, &arena, &response);
        if (next == PD_STREAM_CLOSED)
            on_events_closed(s);
        else if (next != PD_STREAM_MESSAGE)
            break;
        else if (response->event)
            handle_event(s, response->event);
    }
    if (s->exited && !s->writing.busy)
        finish(s, NULL);
}

static void on_output_written(void *user)
{
    session *s = user;
    if (s->writing.error == EPIPE) {
        s->status.signal = SIGPIPE;
        s->status.code = CLI_EXIT_SIGNAL_BASE + SIGPIPE;
        finish(s, NULL);
    } else if (s->writing.error) {
        finish_errno(s, s->writing.error, "cannot write the output");
    }
    receive_events(s);
}

static void open_events(void *user)
{
    session *s = user;
    Paddock__V1__AttachProcessRequest attach = PADDOCK__V1__ATTACH_PROCESS_REQUEST__INIT;
    attach.sandbox_id = s->start.sandbox_id;
    attach.process = &s->process;
    attach.offset = s->offset;
    bool started = s->process.pid != 0;
    s->events =
        client_stream(s->api, started ? &pd_method_attach_process : &pd_method_start_process);
    pd_stream_send(s->events, started ? &attach.base : &s->start.base);
    pd_stream_end(s->events);
    pd_stream_watch(s->events, receive_events, s);
}

static void session_done(session *s)
{
    local_io_free(s->io);
    background_done(&s->calls);
    pd_stream_cancel(s->events);
    pd_timer_free(s->reconnect);
    if (s->signals)
        cli_unwatch_signals(s->signals);
    if (s->process.pid && !s->exited) {
        Paddock__V1__SignalProcessRequest request = signal_request(s, SIGKILL);
        s->api->retry_ms = 0;
        client_call(s->api, &pd_method_signal_process, &request.base, &s->arena, NULL,
                    &(pd_error){0});
    }
    pd_buffer_done(&s->reading.data);
    pd_buffer_done(&s->writing.data);
    pd_arena_done(&s->arena);
}

int session_run(client *api, const session_spec *spec, Paddock__V1__ExitStatus *status,
                pd_error *err)
{
    client patient = *api;
    pd_cleanup(session_done) session s = {
        .api = &patient,
        .spec = spec,
        .start = PADDOCK__V1__START_PROCESS_REQUEST__INIT,
        .process = PADDOCK__V1__PROCESS_SELECTOR__INIT,
        .reconnect = pd_timer_new(api->loop, open_events, &s),
        .reading = {on_input_read, &s},
        .writing = {on_output_written, &s},
    };
    s.start.sandbox_id = (char *)spec->sandbox_id;
    s.start.command = spec->command;
    background_init(&s.calls, s.api);
    if (cli_check_interrupt(err) < 0 || client_prepare(&s.start.base, &s.arena, err) < 0 ||
        !(s.io = local_io_new(api->loop, err)) ||
        !(s.signals = cli_watch_signals(api->loop, on_signal, &s, err)))
        return -1;

    open_events(&s);
    while (!s.finished) {
        /* A process that runs is worth a longer wait than one that has not begun. */
        patient.retry_ms = s.process.pid ? RECONNECT_MS : api->retry_ms;
        pd_loop_turn(api->loop);
    }
    if (s.failure.code)
        return pd_fail_with(err, &s.failure);
    if (s.missed_bytes)
        return pd_fail(err, PD_DATA_LOSS,
                       "%" PRIu64 " bytes of output were lost while the connection was down",
                       s.missed_bytes);
    *status = s.status;
    return 0;
}
