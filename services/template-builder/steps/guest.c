#include "services/template-builder/steps/guest.h"

#include <signal.h>

#include "common/base/reason.h"
#include "paddock/v1/processes.methods.h"

struct opening {
    struct guest *guest;
    const pd_method *method;
};

static pd_stream *open_on_loop(void *user)
{
    const struct opening *opening = user;
    return opening->guest->open(opening->guest, opening->method);
}

pd_blocking *guest_open(struct guest *guest, const pd_method *method)
{
    return pd_blocking_open(&guest->options, open_on_loop, &(struct opening){guest, method});
}

pd_blocking *guest_ask(struct guest *guest, const pd_method *method,
                       const ProtobufCMessage *request, pd_error *err)
{
    pd_auto(pd_blocking) pd_blocking *call = guest_open(guest, method);
    if (pd_blocking_send(call, request, err) < 0 || pd_blocking_send(call, NULL, err) < 0)
        return NULL;
    return pd_take(call);
}

int guest_await(pd_blocking *call, const pd_method *method, pd_arena *arena, void *response,
                pd_error *err)
{
    void *dropped;
    int got =
        pd_blocking_receive(call, method->response, arena, response ? response : &dropped, err);
    if (got == 0)
        return pd_fail(err, PD_INTERNAL, "the sandbox did not answer %s", method->name);
    return got < 0 ? -1 : 0;
}

int guest_call(struct guest *guest, const pd_method *method, const ProtobufCMessage *request,
               pd_arena *arena, void *response, pd_error *err)
{
    pd_auto(pd_blocking) pd_blocking *call = guest_ask(guest, method, request, err);
    return call ? guest_await(call, method, arena, response, err) : -1;
}

static int judge_exit(const Paddock__V1__ExitStatus *status, pd_error *err)
{
    if (status->code == 0 && status->signal == 0)
        return 0;
    if (status->timed_out)
        return pd_fail(err, PD_FAILED_PRECONDITION, "it ran out of time");
    if (status->out_of_memory)
        return pd_fail(err, PD_FAILED_PRECONDITION, "it ran out of memory; give the build more");
    if (status->signal)
        return pd_fail(err, PD_FAILED_PRECONDITION, "it was ended by signal %d", status->signal);
    return pd_fail(err, PD_FAILED_PRECONDITION, "it exited with code %d", status->code);
}

/* What is left would change the disk under later steps, and is not there after a cached one. */
static int kill_remains(struct guest *guest, uint32_t pid, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__ProcessSelector process = PADDOCK__V1__PROCESS_SELECTOR__INIT;
    process.by_case = PADDOCK__V1__PROCESS_SELECTOR__BY_PID;
    process.pid = pid;
    Paddock__V1__SignalProcessRequest request = PADDOCK__V1__SIGNAL_PROCESS_REQUEST__INIT;
    request.process = &process;
    request.signal = SIGKILL;
    pd_error cause;
    if (guest_call(guest, &pd_method_signal_process, &request.base, &arena, NULL, &cause) < 0 &&
        !pd_error_is(&cause, PD_REASON_PROCESS_NOT_FOUND))
        return pd_fail_with(err, &cause);
    return 0;
}

int guest_run(struct guest *guest, const Paddock__V1__Command *command, guest_output *output,
              void *user, pd_error *err)
{
    Paddock__V1__StartProcessRequest request = PADDOCK__V1__START_PROCESS_REQUEST__INIT;
    request.command = (Paddock__V1__Command *)command;
    pd_auto(pd_blocking) pd_blocking *call =
        guest_ask(guest, &pd_method_start_process, &request.base, err);
    for (uint32_t pid = 0;;) {
        pd_autoarena pd_arena arena = {0};
        Paddock__V1__StartProcessResponse *response;
        if (!call || guest_await(call, &pd_method_start_process, &arena, &response, err) < 0)
            return -1;
        const Paddock__V1__ProcessEvent *event = response->event;
        switch (event ? event->kind_case : PADDOCK__V1__PROCESS_EVENT__KIND__NOT_SET) {
        case PADDOCK__V1__PROCESS_EVENT__KIND_STARTED:
            pid = event->started->pid;
            break;
        case PADDOCK__V1__PROCESS_EVENT__KIND_STDOUT_DATA:
            output(user, event->stdout_data.data, event->stdout_data.len);
            break;
        case PADDOCK__V1__PROCESS_EVENT__KIND_STDERR_DATA:
            output(user, event->stderr_data.data, event->stderr_data.len);
            break;
        case PADDOCK__V1__PROCESS_EVENT__KIND_EXITED:
            return kill_remains(guest, pid, err) < 0 ? -1 : judge_exit(event->exited, err);
        default:
            break;
        }
    }
}
