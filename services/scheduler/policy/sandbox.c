#include "services/scheduler/policy/sandbox.h"

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/json/json.h"
#include "common/message/message.h"
#include "common/message/time.h"

static const char *const state_names[] = {
    [SANDBOX_STARTING] = "starting",
    [SANDBOX_RUNNING] = "running",
    [SANDBOX_FAILED] = "failed",
    [SANDBOX_DELETED] = "deleted",
};

const char *sandbox_state_name(sandbox_state state)
{
    return (size_t)state < PD_COUNT(state_names) ? state_names[state] : NULL;
}

sandbox_state sandbox_state_named(const char *name)
{
    for (size_t state = 0; state < PD_COUNT(state_names); state++)
        if (pd_text_equal(state_names[state], name))
            return (sandbox_state)state;
    return SANDBOX_NONE;
}

bool sandbox_has_vm(const struct sandbox *sandbox)
{
    return sandbox->state == SANDBOX_STARTING || sandbox->state == SANDBOX_RUNNING;
}

bool sandbox_is_gone(const struct sandbox *sandbox, int64_t now)
{
    return sandbox->state == SANDBOX_DELETED ||
           (sandbox->expire_time && sandbox->expire_time <= now);
}

int sandbox_fail_not_found(const char *id, pd_error *err)
{
    return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_SANDBOX_NOT_FOUND,
                          "sandbox '%.64s' was not found; it may have been deleted or have expired",
                          id);
}

int sandbox_fail_not_running(const struct sandbox *sandbox, pd_error *err)
{
    if (sandbox->state == SANDBOX_FAILED)
        return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_SANDBOX_NOT_RUNNING,
                              "sandbox %s has failed, so delete it and create another: %s",
                              sandbox->id, sandbox->failure);
    return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_SANDBOX_NOT_RUNNING,
                          "sandbox %s is %s", sandbox->id, sandbox_state_name(sandbox->state));
}

static void add_labels(Paddock__V1__Sandbox *message, const char *text, pd_arena *arena)
{
    pd_auto(json_t) json_t *labels = json_loads(text, 0, NULL);
    for (void *each = json_object_iter(labels); each; each = json_object_iter_next(labels, each))
        pd_message_put(&message->base, "labels", json_object_iter_key(each),
                       json_string_value(json_object_iter_value(each)), arena);
}

Paddock__V1__Sandbox *sandbox_describe(const struct sandbox *sandbox, pd_arena *arena)
{
    Paddock__V1__Sandbox *message = pd_message_new(arena, &paddock__v1__sandbox__descriptor);
    message->id = (char *)sandbox->id;
    message->template_ = (char *)sandbox->template;
    message->state = sandbox->state;
    message->shape = pd_message_new(arena, &paddock__v1__shape__descriptor);
    message->shape->vcpus = sandbox->shape.vcpus;
    message->shape->memory_mib = sandbox->shape.memory_mib;
    message->shape->disk_mib = sandbox->shape.disk_mib;
    add_labels(message, sandbox->labels, arena);
    message->create_time = pd_timestamp_new(arena, sandbox->create_time);
    if (sandbox->expire_time)
        message->expire_time = pd_timestamp_new(arena, sandbox->expire_time);
    message->host_id = (char *)sandbox->host_id;
    message->runtime = (char *)sandbox->runtime;
    message->generation = sandbox->generation;
    message->failure = (char *)sandbox->failure;
    return message;
}
