/* envd's process calls. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "common/message/message.h"
#include "common/message/time.h"
#include "paddock/v1/processes.methods.h"
#include "services/api-gateway/e2b/envd/entry.h"
#include "services/api-gateway/e2b/envd/translation.h"

static Paddock__V1__ProcessSelector *to_selector(const Envd__Selector *given, pd_arena *arena)
{
    Paddock__V1__ProcessSelector *selector =
        pd_message_new(arena, &paddock__v1__process_selector__descriptor);
    if (given && given->by_case == ENVD__SELECTOR__BY_PID) {
        selector->by_case = PADDOCK__V1__PROCESS_SELECTOR__BY_PID;
        selector->pid = given->pid;
    } else if (given && given->by_case == ENVD__SELECTOR__BY_TAG) {
        selector->by_case = PADDOCK__V1__PROCESS_SELECTOR__BY_TAG;
        selector->tag = given->tag;
    }
    return selector;
}

static Paddock__V1__TerminalSize *to_size(const Envd__Terminal *terminal, pd_arena *arena)
{
    if (!terminal)
        return NULL;
    Paddock__V1__TerminalSize *size =
        pd_message_new(arena, &paddock__v1__terminal_size__descriptor);
    size->columns = terminal->size ? terminal->size->cols : 0;
    size->rows = terminal->size ? terminal->size->rows : 0;
    return size;
}

static ProtobufCBinaryData to_data(const Envd__Input *input)
{
    if (!input || input->to_case == ENVD__INPUT__TO__NOT_SET)
        return (ProtobufCBinaryData){0};
    return input->to_case == ENVD__INPUT__TO_PTY ? input->pty : input->stdin;
}

static Paddock__V1__Command *to_command(const Envd__Program *program, pd_arena *arena)
{
    Paddock__V1__Command *command = pd_message_new(arena, &paddock__v1__command__descriptor);
    command->n_argv = 1 + program->n_args;
    command->argv = pd_arena_array(arena, command->n_argv, sizeof *command->argv);
    command->argv[0] = pd_bytes_of(program->cmd);
    for (size_t i = 0; i < program->n_args; i++)
        command->argv[1 + i] = pd_bytes_of(program->args[i]);
    pd_message_put_all(&command->base, "env", PD_STRING_MAP(program, envs), arena);
    command->cwd = pd_bytes_of(program->cwd);
    return command;
}

static int to_start(struct e2b_translation *translation, const void *request, void *native,
                    pd_error *err)
{
    const Envd__Launch *launch = request;
    if (!launch->process)
        return pd_fail(err, PD_INVALID_ARGUMENT, "process is missing");
    Paddock__V1__Command *command = to_command(launch->process, translation->arena);
    command->user = translation->user;
    command->tag = launch->tag;
    command->terminal = to_size(launch->pty, translation->arena);
    command->open_stdin = !launch->pty && (!launch->stdin_choice_case || launch->stdin);
    command->wait_for_output_end = true;
    if (translation->timeout_ms > 0)
        command->timeout = pd_duration_new(translation->arena, translation->timeout_ms);

    Paddock__V1__StartProcessRequest *start = native;
    start->sandbox_id = translation->sandbox_id;
    start->command = command;
    return 0;
}

static int to_attach(struct e2b_translation *translation, const void *request, void *native,
                     pd_error *err)
{
    (void)err;
    Paddock__V1__AttachProcessRequest *attach = native;
    attach->sandbox_id = translation->sandbox_id;
    attach->process = to_selector(((const Envd__Target *)request)->process, translation->arena);
    attach->skip_replay = true;
    return 0;
}

static int to_list(struct e2b_translation *translation, const void *request, void *native,
                   pd_error *err)
{
    (void)request;
    (void)err;
    ((Paddock__V1__ListProcessesRequest *)native)->sandbox_id = translation->sandbox_id;
    return 0;
}

static int to_resize(struct e2b_translation *translation, const void *request, void *native,
                     pd_error *err)
{
    (void)err;
    const Envd__Resize *given = request;
    Paddock__V1__ResizeTerminalRequest *resize = native;
    resize->sandbox_id = translation->sandbox_id;
    resize->process = to_selector(given->process, translation->arena);
    resize->size = to_size(given->pty, translation->arena);
    return 0;
}

static int to_signal(struct e2b_translation *translation, const void *request, void *native,
                     pd_error *err)
{
    (void)err;
    const Envd__Kill *given = request;
    Paddock__V1__SignalProcessRequest *signal = native;
    signal->sandbox_id = translation->sandbox_id;
    signal->process = to_selector(given->process, translation->arena);
    signal->signal = (int32_t)given->signal;
    /* envd signals one pid. But a killed shell cannot end its children, so they go with it. */
    signal->main_only = given->signal != ENVD__SIGNAL__SIGNAL_SIGKILL;
    return 0;
}

static int to_write(struct e2b_translation *translation, const void *request, void *native,
                    pd_error *err)
{
    (void)err;
    const Envd__Feed *feed = request;
    Paddock__V1__WriteInputRequest *write = native;
    write->sandbox_id = translation->sandbox_id;
    write->process = to_selector(feed->process, translation->arena);
    write->data = to_data(feed->input);
    return 0;
}

static int to_close(struct e2b_translation *translation, const void *request, void *native,
                    pd_error *err)
{
    (void)err;
    Paddock__V1__WriteInputRequest *write = native;
    write->sandbox_id = translation->sandbox_id;
    write->process = to_selector(((const Envd__Target *)request)->process, translation->arena);
    write->close = true;
    return 0;
}

static int to_input_frame(struct e2b_translation *translation, const void *request, void *native,
                          pd_error *err)
{
    const Envd__FeedFrame *frame = request;
    Paddock__V1__StreamInputRequest *input = native;
    bool starts = frame->kind_case == ENVD__FEED_FRAME__KIND_START;
    if (starts == translation->requested)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the first frame, and no other, must be `start`");
    if (starts) {
        input->sandbox_id = translation->sandbox_id;
        input->process = to_selector(frame->start->process, translation->arena);
    } else if (frame->kind_case == ENVD__FEED_FRAME__KIND_DATA) {
        input->data = to_data(frame->data->input);
    }
    return 0;
}

static void send_progress(const struct e2b_translation *translation, Envd__Progress progress)
{
    Envd__ProgressFrame frame = ENVD__PROGRESS_FRAME__INIT;
    progress.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&envd__progress__descriptor);
    frame.event = &progress;
    pd_stream_send(translation->client, &frame.base);
}

static void send_start(struct e2b_translation *translation,
                       const Paddock__V1__ProcessEvent__Started *started)
{
    translation->terminal = started->terminal;
    Envd__Started start = ENVD__STARTED__INIT;
    start.pid = started->pid;
    send_progress(translation,
                  (Envd__Progress){.kind_case = ENVD__PROGRESS__KIND_START, .start = &start});
}

static void send_output(const struct e2b_translation *translation, Envd__Output__FromCase from,
                        ProtobufCBinaryData data)
{
    Envd__Output output = ENVD__OUTPUT__INIT;
    output.from_case = translation->terminal ? ENVD__OUTPUT__FROM_PTY : from;
    output.pty = data; /* the three are one union */
    send_progress(translation,
                  (Envd__Progress){.kind_case = ENVD__PROGRESS__KIND_DATA, .data = &output});
}

/* envd has no event for a gap, and one must not pass unnoticed. */
static void send_gap(const struct e2b_translation *translation, uint64_t missed)
{
    char *note = pd_arena_format(
        translation->arena,
        "\n[paddock: this reader fell behind and missed %" PRIu64 " bytes of output]\n", missed);
    send_output(translation, ENVD__OUTPUT__FROM_STDERR, pd_bytes_of(note));
}

static char *describe_signal(int signal, pd_arena *arena)
{
    const char *name = sigdescr_np(signal);
    if (!name)
        return pd_arena_format(arena, "signal: signal %d", signal);
    return pd_arena_format(arena, "signal: %c%s", tolower((unsigned char)name[0]), name + 1);
}

static void send_end(const struct e2b_translation *translation, const Paddock__V1__ExitStatus *exit)
{
    Envd__Ended end = ENVD__ENDED__INIT;
    end.exited = exit->signal == 0;
    end.exit_code = end.exited ? exit->code : -1;
    end.status = end.exited ? pd_arena_format(translation->arena, "exit status %d", exit->code)
                            : describe_signal(exit->signal, translation->arena);
    if (end.exit_code != 0)
        end.error = pd_arena_format(translation->arena, "%s%s", end.status,
                                    exit->out_of_memory ? " (out of memory)" : "");
    send_progress(translation,
                  (Envd__Progress){.kind_case = ENVD__PROGRESS__KIND_END, .end = &end});
}

static int from_event(struct e2b_translation *translation, const Paddock__V1__ProcessEvent *event,
                      pd_error *err)
{
    switch (event ? event->kind_case : PADDOCK__V1__PROCESS_EVENT__KIND__NOT_SET) {
    case PADDOCK__V1__PROCESS_EVENT__KIND_STARTED:
        send_start(translation, event->started);
        break;
    case PADDOCK__V1__PROCESS_EVENT__KIND_STDOUT_DATA:
        send_output(translation, ENVD__OUTPUT__FROM_STDOUT, event->stdout_data);
        break;
    case PADDOCK__V1__PROCESS_EVENT__KIND_STDERR_DATA:
        send_output(translation, ENVD__OUTPUT__FROM_STDERR, event->stderr_data);
        break;
    case PADDOCK__V1__PROCESS_EVENT__KIND_MISSED_BYTES:
        send_gap(translation, event->missed_bytes);
        break;
    case PADDOCK__V1__PROCESS_EVENT__KIND_EXITED:
        if (event->exited->timed_out)
            return pd_fail(err, PD_DEADLINE_EXCEEDED, "the command timed out and was killed");
        send_end(translation, event->exited);
        break;
    default:
        break;
    }
    return 0;
}

static int from_start(struct e2b_translation *translation, const void *native, pd_error *err)
{
    return from_event(translation, ((const Paddock__V1__StartProcessResponse *)native)->event, err);
}

static int from_attach(struct e2b_translation *translation, const void *native, pd_error *err)
{
    return from_event(translation, ((const Paddock__V1__AttachProcessResponse *)native)->event,
                      err);
}

static Envd__Running *from_process(const Paddock__V1__Process *process, pd_arena *arena)
{
    Envd__Running *running = pd_message_new(arena, &envd__running__descriptor);
    const Paddock__V1__Command *command = process->command;
    running->pid = process->pid;
    if (!command || command->n_argv == 0)
        return running;

    Envd__Program *program = pd_message_new(arena, &envd__program__descriptor);
    program->cmd = e2b_text(command->argv[0], arena);
    program->n_args = command->n_argv - 1;
    program->args = pd_arena_array(arena, program->n_args, sizeof *program->args);
    for (size_t i = 0; i < program->n_args; i++)
        program->args[i] = e2b_text(command->argv[1 + i], arena);
    pd_message_put_all(&program->base, "envs", PD_STRING_MAP(command, env), arena);
    program->cwd = e2b_text(command->cwd, arena);
    running->config = program;
    running->tag = command->tag;
    return running;
}

static int from_list(struct e2b_translation *translation, const void *native, pd_error *err)
{
    (void)err;
    const Paddock__V1__ListProcessesResponse *found = native;
    Envd__RunningList list = ENVD__RUNNING_LIST__INIT;
    list.n_processes = found->n_processes;
    list.processes = pd_arena_array(translation->arena, list.n_processes, sizeof *list.processes);
    for (size_t i = 0; i < list.n_processes; i++)
        list.processes[i] = from_process(found->processes[i], translation->arena);
    pd_stream_send(translation->client, &list.base);
    return 0;
}

static const Envd__ProgressFrame keepalive = {
    PROTOBUF_C_MESSAGE_INIT(&envd__progress_frame__descriptor),
    &(Envd__Progress){
        PROTOBUF_C_MESSAGE_INIT(&envd__progress__descriptor),
        ENVD__PROGRESS__KIND_KEEPALIVE,
        .keepalive = &(Envd__Nothing)ENVD__NOTHING__INIT,
    },
};

const struct e2b_rpc e2b_process_rpcs[] = {
    {"/process.Process/Start", &envd__launch__descriptor, &envd__progress_frame__descriptor,
     &pd_method_start_process, to_start, from_start, &keepalive.base, .means_invalid = PD_NOT_FOUND,
     .passes_timeout = true},
    {"/process.Process/Connect", &envd__target__descriptor, &envd__progress_frame__descriptor,
     &pd_method_attach_process, to_attach, from_attach, &keepalive.base},
    {"/process.Process/List", &envd__nothing__descriptor, &envd__running_list__descriptor,
     &pd_method_list_processes, to_list, from_list},
    {"/process.Process/Update", &envd__resize__descriptor, &envd__nothing__descriptor,
     &pd_method_resize_terminal, to_resize},
    {"/process.Process/SendSignal", &envd__kill__descriptor, &envd__nothing__descriptor,
     &pd_method_signal_process, to_signal},
    {"/process.Process/SendInput", &envd__feed__descriptor, &envd__nothing__descriptor,
     &pd_method_write_input, to_write},
    {"/process.Process/CloseStdin", &envd__target__descriptor, &envd__nothing__descriptor,
     &pd_method_write_input, to_close},
    {"/process.Process/StreamInput", &envd__feed_frame__descriptor, &envd__nothing__descriptor,
     &pd_method_stream_input, to_input_frame},
    {NULL},
};
