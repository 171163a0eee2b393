#include "services/guest-agent/process/service.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "common/message/time.h"
#include "services/guest-agent/process/input.h"
#include "services/guest-agent/process/reader.h"
#include "services/guest-agent/process/table.h"

enum { MAX_SIGNAL = 64 };

/* Finishes the call if there is no such process. */
static struct process *select_process(struct call *call, const ProcessSelector *selector)
{
    pd_error err;
    struct process *process =
        process_table_select(call->agent->processes, selector, call->internal, &err);
    if (!process)
        call_finish(call, &err);
    return process;
}

static int check_command(const Command *command, pd_error *err)
{
    if (!command)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the request has no command");
    if (pd_duration_ms(command->timeout) < 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the timeout is negative; leave it out for none");
    return 0;
}

void serve_start_process(struct call *call)
{
    const StartProcessRequest *request = call->request;
    struct process_table *table = call->agent->processes;
    pd_error err;
    if (check_command(request->command, &err) < 0 || process_table_check_room(table, &err) < 0)
        call_finish(call, &err);
    else
        process_start(table, call);
}

void repeat_start_process(struct call *call, const pd_buffer *result)
{
    const StartProcessRequest *request = call->request;
    uint64_t serial;
    memcpy(&serial, result->data, sizeof serial);
    pd_error err;
    struct process *process = process_table_find(call->agent->processes, serial, &err);
    if (process)
        reader_attach(process, call, 0, request->detach);
    else
        call_finish(call, &err);
}

void serve_attach_process(struct call *call)
{
    const AttachProcessRequest *request = call->request;
    struct process *process = select_process(call, request->process);
    if (!process)
        return;
    uint64_t offset = request->skip_replay ? process->output.end : request->offset;
    if (offset <= process->output.end) {
        reader_attach(process, call, offset, false);
        return;
    }
    pd_error err;
    pd_error_set(&err, PD_OUT_OF_RANGE, "",
                 "offset %" PRIu64 " is past the %" PRIu64 " bytes that process %d has written",
                 offset, process->output.end, process->pid);
    call_finish(call, &err);
}

static Paddock__V1__Process *describe(struct process *process, pd_arena *arena)
{
    Paddock__V1__Process *described = pd_message_new(arena, &paddock__v1__process__descriptor);
    described->pid = (uint32_t)process->pid;
    described->command = process->command;
    described->start_time = pd_timestamp_new(arena, process->start_us);
    described->exit = process->state >= PROCESS_EXITED ? &process->exit : NULL;
    return described;
}

void serve_list_processes(struct call *call)
{
    const ListProcessesRequest *request = call->request;
    pd_autobuffer pd_buffer pointers = {0};
    PD_LIST_EACH (node, &call->agent->processes->processes) {
        struct process *process = PD_CONTAINER(node, struct process, link);
        if (process->hidden || process->state == PROCESS_STARTING ||
            (process->state >= PROCESS_EXITED && !request->include_exited))
            continue;
        Paddock__V1__Process *described = describe(process, &call->arena);
        pd_buffer_append(&pointers, &described, sizeof described);
    }
    ListProcessesResponse response = PADDOCK__V1__LIST_PROCESSES_RESPONSE__INIT;
    response.processes = (Paddock__V1__Process **)pointers.data;
    response.n_processes = pointers.length / sizeof *response.processes;
    call_reply(call, &response.base);
}

void serve_write_input(struct call *call)
{
    const WriteInputRequest *request = call->request;
    struct process *process = select_process(call, request->process);
    if (process && process->state >= PROCESS_EXITED) {
        pd_error err;
        process_fail_exited(process, &err);
        call_finish(call, &err);
    } else if (process) {
        input_write(process, call, request->data, request->close);
    }
}

void serve_stream_input(struct call *call)
{
    const StreamInputRequest *request = call->request;
    struct process *process = select_process(call, request->process);
    if (process)
        input_write(process, call, request->data, request->close);
}

static int resize(const struct process *process, const TerminalSize *wanted, pd_error *err)
{
    struct winsize size;
    if (process->state >= PROCESS_EXITED)
        return process_fail_exited(process, err);
    if (!process->command->terminal)
        return pd_fail(err, PD_FAILED_PRECONDITION, "process %d was started without a terminal",
                       process->pid);
    if (terminal_size(wanted, &size, err) < 0)
        return -1;
    if (ioctl(process->input.fd, TIOCSWINSZ, &size) < 0)
        return pd_fail_errno(err, errno, "cannot resize the terminal");
    return 0;
}

void serve_resize_terminal(struct call *call)
{
    const ResizeTerminalRequest *request = call->request;
    struct process *process = select_process(call, request->process);
    pd_error err;
    if (process && resize(process, request->size, &err) < 0)
        call_finish(call, &err);
    else if (process)
        call_reply(call, NULL);
}

static int check_signal(const struct process *process, const SignalProcessRequest *request,
                        pd_error *err)
{
    if (request->signal < 1 || request->signal > MAX_SIGNAL)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%d is no signal; use 1 to %d", request->signal,
                       MAX_SIGNAL);
    /* What it left running can still be signalled through it. */
    if (process->state >= PROCESS_EXITED && (request->main_only || !process->cgroup))
        return process_fail_exited(process, err);
    return 0;
}

void serve_signal_process(struct call *call)
{
    const SignalProcessRequest *request = call->request;
    struct process *process = select_process(call, request->process);
    pd_error err;
    if (process && check_signal(process, request, &err) < 0)
        call_finish(call, &err);
    else if (process)
        process_signal(process, request->signal, request->main_only, call);
}
