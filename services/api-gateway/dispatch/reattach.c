#include "services/api-gateway/dispatch/reattach.h"

#include "common/base/reason.h"
#include "common/message/message.h"
#include "paddock/v1/processes.methods.h"

bool reattach_applies(const pd_method *method)
{
    return method == &pd_method_start_process || method == &pd_method_attach_process;
}

int reattach_note(struct reattachment *self, const pd_buffer *response, bool *is_news,
                  pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    /* AttachProcessResponse is the same on the wire. */
    Paddock__V1__StartProcessResponse *decoded;
    if (pd_message_decode(&paddock__v1__start_process_response__descriptor, response->data,
                          response->length, &arena, &decoded, err) < 0)
        return -1;
    const Paddock__V1__ProcessEvent *event = decoded->event;
    bool starts = event && event->kind_case == PADDOCK__V1__PROCESS_EVENT__KIND_STARTED;
    *is_news = !(starts && self->begun);
    if (!event)
        return 0;
    if (starts)
        self->pid = event->started->pid;
    self->offset = PD_MAX(self->offset, event->next_offset);
    if (event->kind_case == PADDOCK__V1__PROCESS_EVENT__KIND_EXITED) {
        self->exited = true;
        self->exit = *event->exited;
        self->exit.base.n_unknown_fields = 0;
    }
    return 0;
}

bool reattach_is_possible(const struct reattachment *self, const pd_error *status)
{
    return self->pid && !self->exited && pd_error_is(status, PD_REASON_SANDBOX_MOVED);
}

void reattach_begin(struct reattachment *self, const char *sandbox_id, pd_buffer *request)
{
    Paddock__V1__ProcessSelector process = PADDOCK__V1__PROCESS_SELECTOR__INIT;
    process.by_case = PADDOCK__V1__PROCESS_SELECTOR__BY_PID;
    process.pid = self->pid;
    Paddock__V1__AttachProcessRequest attach = PADDOCK__V1__ATTACH_PROCESS_REQUEST__INIT;
    attach.sandbox_id = (char *)sandbox_id;
    attach.process = &process;
    attach.offset = self->offset;
    pd_message_encode(&attach.base, request);
    self->begun = true;
}
