#include "services/scheduler/policy/sandbox.h"

#include "common/base/random.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/json/json.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "services/scheduler/policy/operation.h"

static const char *const state_names[] = {
    [SANDBOX_STARTING] = "starting", [SANDBOX_RUNNING] = "running", [SANDBOX_PAUSED] = "paused",
    [SANDBOX_FAILED] = "failed",     [SANDBOX_DELETED] = "deleted",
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

char *new_id(pd_arena *arena)
{
    char *id = pd_arena_alloc(arena, PD_ID_SIZE);
    pd_random_id(id);
    return id;
}

struct sandbox sandbox_new(const char *tenant_id, pd_arena *arena)
{
    const char *id = new_id(arena);
    return (struct sandbox){
        .id = id,
        .tree_id = id,
        .tenant_id = tenant_id,
        .owner = "",
        .labels = "{}",
        .lifecycle = pd_message_new(arena, &paddock__v1__lifecycle__descriptor),
        .makeup = pd_message_new(arena, &paddock__internal__v1__makeup__descriptor),
        .ports = pd_message_new(arena, &paddock__v1__port_settings__descriptor),
        .rule_sets = "",
        .parent_sandbox_id = "",
        .parent_snapshot_id = "",
        .failure = "",
        .timeout_ms = NO_TIMEOUT,
        .host_id = "",
        .runtime = "",
        .origin_id = "",
        .head_id = "",
        .last_snapshot_id = "",
        .pause_snapshot_id = "",
        .claim = "",
    };
}

void sandbox_join_chain(struct sandbox *sandbox, const pd_chain *maker, pd_arena *arena)
{
    pd_chain_link link = {pd_chain_root_sandbox(maker) ? PD_LINK_KIND(FORK) : PD_LINK_KIND(SANDBOX),
                          sandbox->id};
    sandbox->chain = maker && maker->n_links ? pd_chain_extend(maker, link, arena)
                                             : pd_chain_begin(sandbox->owner, link, arena);
}

Paddock__V1__Shape *shape_describe(struct shape shape, pd_arena *arena)
{
    Paddock__V1__Shape *message = pd_message_new(arena, &paddock__v1__shape__descriptor);
    message->vcpus = shape.vcpus;
    message->memory_mib = shape.memory_mib;
    message->disk_mib = shape.disk_mib;
    return message;
}

struct shape shape_of(const Paddock__V1__Shape *message)
{
    return (struct shape){message->vcpus, message->memory_mib, message->disk_mib};
}

bool shape_equal(struct shape a, struct shape b)
{
    return a.vcpus == b.vcpus && a.memory_mib == b.memory_mib && a.disk_mib == b.disk_mib;
}

bool sandbox_deletes_on_timeout(const struct sandbox *sandbox)
{
    const operation_record *operation = sandbox->operation;
    if (operation && (operation->awaited || operation->kind == OPERATION_PAUSE))
        return false;
    return sandbox->state == SANDBOX_FAILED ||
           sandbox->lifecycle->on_timeout == PADDOCK__V1__TIMEOUT_ACTION__TIMEOUT_ACTION_DELETE;
}

bool sandbox_is_gone(const struct sandbox *sandbox, int64_t now)
{
    return sandbox->state == SANDBOX_DELETED ||
           (sandbox->expire_time && sandbox->expire_time <= now &&
            sandbox_deletes_on_timeout(sandbox));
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
                              "sandbox %s has failed, so roll it back or delete it: %s",
                              sandbox->id, sandbox->failure);
    return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_SANDBOX_NOT_RUNNING,
                          "sandbox %s is %s%s", sandbox->id, sandbox_state_name(sandbox->state),
                          sandbox->state == SANDBOX_PAUSED ? "; resume it first" : "");
}

void sandbox_put_labels(Paddock__V1__Sandbox *message, const char *text, pd_arena *arena)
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
    message->owner = (char *)sandbox->owner;
    message->template_ = (char *)sandbox->template;
    message->state = sandbox->state;
    message->shape = shape_describe(sandbox->shape, arena);
    sandbox_put_labels(message, sandbox->labels, arena);
    message->create_time = pd_timestamp_new(arena, sandbox->create_time);
    if (sandbox->expire_time)
        message->expire_time = pd_timestamp_new(arena, sandbox->expire_time);
    message->host_id = (char *)sandbox->host_id;
    message->runtime = (char *)sandbox->runtime;
    message->generation = sandbox->generation;
    message->failure = (char *)sandbox->failure;
    message->lifecycle = (Paddock__V1__Lifecycle *)sandbox->lifecycle;
    message->parent_sandbox_id = (char *)sandbox->parent_sandbox_id;
    message->parent_snapshot_id = (char *)sandbox->parent_snapshot_id;
    message->pause_snapshot_id = (char *)sandbox->pause_snapshot_id;
    message->paused_disk_only = sandbox->paused_disk_only;
    message->build_id = sandbox->makeup->build_id;
    message->image = sandbox->makeup->image;
    message->image_digest = sandbox->makeup->image_digest;
    message->volume_mounts = sandbox->makeup->volume_mounts;
    message->n_volume_mounts = sandbox->makeup->n_volume_mounts;
    message->placement = sandbox->makeup->placement;
    message->ports = (Paddock__V1__PortSettings *)sandbox->ports;
    message->recovery = sandbox->recovery;
    message->chain = (pd_chain *)sandbox->chain;
    if (sandbox->chain)
        message->spiffe_id = pd_chain_spiffe_id(sandbox->chain, sandbox->tenant_id, arena);
    pd_message_put_all(&message->base, "tokens", PD_STRING_MAP(sandbox->makeup, tokens), arena);
    return message;
}
