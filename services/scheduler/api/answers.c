#include "services/scheduler/api/answers.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "paddock/internal/v1/standby.rpc.h"
#include "services/scheduler/auth/grants.h"
#include "services/scheduler/policy/recovery.h"
#include "services/scheduler/store/keys.h"
#include "services/scheduler/store/sandboxes.h"

#define MAX_PAGE_SIZE 4096
/* Of the responses alone. The rest of a message is for their names. */
#define MAX_PAGE_BYTES (PD_MAX_MESSAGE / 4 * 3)

typedef Paddock__Internal__V1__ListAnswersRequest page_request;
typedef Paddock__Internal__V1__ListAnswersResponse page_response;

void answers_describe_key(const Paddock__V1__Key *key,
                          Paddock__Internal__V1__ResolveKeyResponse *response)
{
    response->tenant_id = key->tenant_id;
    response->key_id = key->id;
    response->chain = key->chain;
    response->role = key->role;
    response->owner = key->owner;
    response->expire_time = key->expire_time;
}

int answers_describe_sandbox(struct scheduler *scheduler, const struct sandbox *sandbox,
                             Paddock__Internal__V1__ResolveSandboxResponse *response,
                             pd_arena *arena, pd_error *err)
{
    if (sandbox->for_build || sandbox_is_gone(sandbox, pd_wall_us()))
        return sandbox_fail_not_found(sandbox->id, err);
    response->tenant_id = (char *)sandbox->tenant_id;
    response->owner = (char *)sandbox->owner;
    response->access_token = secret_access_token(&scheduler->secret, sandbox->id, arena);
    response->chain = (pd_chain *)sandbox->chain;
    response->snapshot_before_commands = sandbox->lifecycle->snapshot_before_commands;
    response->wakes = operation_wakes(sandbox);
    response->ports = (Paddock__V1__PortSettings *)sandbox->ports;
    response->state = sandbox->state;
    response->failure = (char *)sandbox->failure;
    response->lost_generation = recovery_lost_generation(sandbox);
    if (sandbox->state != SANDBOX_RUNNING)
        return 0;
    response->route = grants_route(scheduler->grants, sandbox, arena, err);
    if (!response->route)
        return -1;
    response->route->lease =
        pd_duration_new(arena, scheduler_lease_ms(scheduler, sandbox->host_heartbeat_time));
    return 0;
}

/* Returns the length of the encoded response. */
static size_t add_answer(page_response *page, const char *name, const ProtobufCMessage *response,
                         pd_arena *arena)
{
    Paddock__Internal__V1__NamedAnswer *answer =
        pd_message_new(arena, &paddock__internal__v1__named_answer__descriptor);
    answer->name = (char *)name;
    answer->response.data = pd_arena_array(arena, protobuf_c_message_get_packed_size(response), 1);
    answer->response.len = protobuf_c_message_pack(response, answer->response.data);
    page->answers[page->n_answers++] = answer;
    return answer->response.len;
}

/* Users' and agents' keys stay out. Any key can mint thousands, which would make a round too long
 * for every tenant; and a gateway that knows nothing of agents would not confine theirs.
 *
 * A page token is the id of the last key. */
static int list_keys(struct scheduler *scheduler, const page_request *request, page_response *page,
                     pd_arena *arena, pd_error *err)
{
    struct hashed_key *keys;
    size_t count;
    if (keys_list_live(scheduler->db, request->page_token, request->page_size, &keys, &count, arena,
                       err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        Paddock__Internal__V1__ResolveKeyResponse response =
            PADDOCK__INTERNAL__V1__RESOLVE_KEY_RESPONSE__INIT;
        answers_describe_key(keys[i].key, &response);
        add_answer(page, keys[i].hash, &response.base, arena);
    }
    if (count == request->page_size)
        page->next_page_token = keys[count - 1].key->id;
    return 0;
}

/* A page token is the id of the last sandbox, a space, and the id of its host. */
static int list_sandboxes(struct scheduler *scheduler, const page_request *request,
                          page_response *page, pd_arena *arena, pd_error *err)
{
    const char *token = request->page_token;
    size_t length = strcspn(token, " ");
    struct sandbox_list list;
    if (sandboxes_with_vm(scheduler->db, token[length] ? token + length + 1 : "",
                          pd_arena_copy(arena, token, length), request->page_size, &list, arena,
                          err) < 0)
        return -1;
    size_t done = 0;
    for (size_t bytes = 0; done < list.count && bytes < MAX_PAGE_BYTES; done++) {
        Paddock__Internal__V1__ResolveSandboxResponse response =
            PADDOCK__INTERNAL__V1__RESOLVE_SANDBOX_RESPONSE__INIT;
        const struct sandbox *sandbox = &list.items[done];
        if (answers_describe_sandbox(scheduler, sandbox, &response, arena, NULL) == 0 &&
            response.route)
            bytes += add_answer(page, sandbox->id, &response.base, arena);
    }
    if (done < list.count || done == request->page_size)
        page->next_page_token =
            pd_arena_format(arena, "%s %s", list.items[done - 1].id, list.items[done - 1].host_id);
    return 0;
}

static int list_answers(pd_rpc_context *context, const page_request *request, page_response *page,
                        pd_error *err)
{
    if (request->page_size == 0 || request->page_size > MAX_PAGE_SIZE)
        return pd_fail(err, PD_INVALID_ARGUMENT, "page_size must be from 1 to %d", MAX_PAGE_SIZE);
    page->answers = pd_arena_array(context->arena, request->page_size, sizeof *page->answers);
    if (request->kind == PADDOCK__INTERNAL__V1__ANSWER_KIND__ANSWER_KIND_KEY)
        return list_keys(context->user, request, page, context->arena, err);
    if (request->kind == PADDOCK__INTERNAL__V1__ANSWER_KIND__ANSWER_KIND_SANDBOX)
        return list_sandboxes(context->user, request, page, context->arena, err);
    return pd_fail(err, PD_INVALID_ARGUMENT, "the kind of answers is unknown");
}

void answers_serve_standby(struct scheduler *scheduler)
{
    static const pd_standby_service_handlers handlers = {.list_answers = list_answers};
    pd_serve_standby_service(scheduler->server, &handlers, scheduler);
}
