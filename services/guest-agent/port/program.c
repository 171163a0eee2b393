#include "services/guest-agent/port/program.h"

#include <stdlib.h>

#include "common/base/reason.h"
#include "paddock/v1/processes.methods.h"

enum { MAX_COMPLAINT = 500 };

struct program {
    struct agent *agent;
    void (*explain)(int code, const char *complaint, pd_error *err);
    pd_stream *tunnel;
    pd_stream *events;
    pd_stream *input; /* NULL until it has started */
    bool input_closed;
    bool connected;
    int code;
    pd_buffer complaint;
};

static void advance(void *user);

static pd_stream *call_agent(struct program *program, const pd_method *method,
                             const ProtobufCMessage *request)
{
    pd_stream *caller, *callee;
    pd_stream_pair(program->agent->loop, &caller, &callee);
    pd_stream_send(caller, request);
    pd_stream_watch(caller, advance, program);
    agent_serve(program->agent, method->path, callee, true);
    return caller;
}

static void open_input(struct program *program, uint32_t pid)
{
    ProcessSelector selector = PADDOCK__V1__PROCESS_SELECTOR__INIT;
    selector.by_case = PADDOCK__V1__PROCESS_SELECTOR__BY_PID;
    selector.pid = pid;
    StreamInputRequest request = PADDOCK__V1__STREAM_INPUT_REQUEST__INIT;
    request.process = &selector;
    program->input = call_agent(program, &pd_method_stream_input, &request.base);
}

/* A client that has gone closes stdin too, which is how the program learns of it. */
static void pass_input(struct program *program)
{
    while (program->input && !program->input_closed &&
           pd_stream_may_relay(program->tunnel, program->input)) {
        pd_autobuffer pd_buffer piece = {0};
        pd_stream_event event = pd_stream_receive_bytes(program->tunnel, &piece);
        if (event == PD_STREAM_WAIT)
            return;
        StreamInputRequest request = PADDOCK__V1__STREAM_INPUT_REQUEST__INIT;
        request.data = (ProtobufCBinaryData){piece.length, piece.data};
        request.close = program->input_closed = event != PD_STREAM_MESSAGE;
        pd_stream_send(program->input, &request.base);
    }
}

static void pass_output(struct program *program, ProtobufCBinaryData output)
{
    pd_buffer piece = {0};
    if (!program->connected)
        pd_stream_send_bytes(program->tunnel, &piece);
    program->connected = true;
    pd_buffer_append(&piece, output.data, output.len);
    pd_stream_send_bytes(program->tunnel, &piece);
}

static void take_event(struct program *program, const ProcessEvent *event)
{
    if (event->kind_case == PADDOCK__V1__PROCESS_EVENT__KIND_STARTED)
        open_input(program, event->started->pid);
    else if (event->kind_case == PADDOCK__V1__PROCESS_EVENT__KIND_STDOUT_DATA)
        pass_output(program, event->stdout_data);
    else if (event->kind_case == PADDOCK__V1__PROCESS_EVENT__KIND_STDERR_DATA)
        pd_buffer_append(&program->complaint, event->stderr_data.data,
                         PD_MIN(event->stderr_data.len, MAX_COMPLAINT - program->complaint.length));
    else if (event->kind_case == PADDOCK__V1__PROCESS_EVENT__KIND_EXITED)
        program->code = event->exited->code;
}

static void finish(struct program *program)
{
    pd_error status = *pd_stream_status(program->events);
    if (pd_error_is(&status, PD_REASON_COMMAND_NOT_FOUND))
        program->explain(EXIT_NOT_FOUND, "", &status);
    else if (status.code == PD_OK && !program->connected)
        program->explain(program->code, pd_buffer_text(&program->complaint), &status);
    pd_stream_close(program->tunnel, &status);
    pd_stream_close(program->events, NULL);
    pd_stream_cancel(program->input);
    pd_buffer_done(&program->complaint);
    free(program);
}

static void advance(void *user)
{
    struct program *program = user;
    pd_stream_event event = PD_STREAM_MESSAGE;
    while (event == PD_STREAM_MESSAGE && pd_stream_may_relay(program->events, program->tunnel)) {
        pd_autoarena pd_arena arena = {0};
        StartProcessResponse *response;
        event =
            pd_stream_receive(program->events, pd_method_start_process.response, &arena, &response);
        if (event == PD_STREAM_MESSAGE)
            take_event(program, response->event);
    }
    if (event == PD_STREAM_CLOSED)
        finish(program);
    else
        pass_input(program);
}

void program_serve(struct agent *agent, const Command *command, pd_stream *tunnel,
                   void (*explain)(int code, const char *complaint, pd_error *err))
{
    struct program *program = pd_new(struct program);
    *program = (struct program){.agent = agent, .explain = explain, .tunnel = tunnel};
    StartProcessRequest request = PADDOCK__V1__START_PROCESS_REQUEST__INIT;
    request.command = (Command *)command;
    program->events = call_agent(program, &pd_method_start_process, &request.base);
    pd_stream_end(program->events);
    pd_stream_watch(tunnel, advance, program);
}
