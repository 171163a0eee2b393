#include "services/api-gateway/e2b/control/sandboxes.h"

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "paddock/v1/network.methods.h"
#include "paddock/v1/sandboxes.methods.h"
#include "services/api-gateway/e2b/control/network_forms.h"
#include "services/api-gateway/e2b/control/port_forms.h"
#include "services/api-gateway/e2b/control/sandbox_forms.h"

#define MAX_PAGE_SIZE 1000
#define DEFAULT_SECONDS 300
#define OLD_DEFAULT_SECONDS 15

static bool is_v2(const struct e2b_call *call)
{
    return pd_text_after(call->exchange->path, "/v2/");
}

static uint32_t default_seconds(const struct e2b_call *call)
{
    return is_v2(call) ? DEFAULT_SECONDS : OLD_DEFAULT_SECONDS;
}

static bool is_running(const Paddock__V1__Sandbox *sandbox)
{
    return sandbox && sandbox->state == PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_RUNNING;
}

static bool is_paused(const Paddock__V1__Sandbox *sandbox)
{
    return sandbox && sandbox->state == PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_PAUSED;
}

static void fail_not_running(struct e2b_call *call, const Paddock__V1__Sandbox *sandbox)
{
    const char *failure = sandbox ? sandbox->failure : "";
    pd_error err;
    pd_error_set(&err, PD_FAILED_PRECONDITION, PD_REASON_SANDBOX_NOT_RUNNING,
                 "the sandbox is not running%s%s", *failure ? ": " : "", failure);
    e2b_fail(call, &err);
}

/* Without a `domain`, the SDKs put their own E2B_DOMAIN into ports' names. */
static json_t *describe(const struct e2b_call *call, const Paddock__V1__Sandbox *sandbox,
                        const char *access_token)
{
    const struct port_domain *domain = dispatcher_port_domain(call->dispatcher);
    json_t *object = e2b_describe_sandbox(sandbox, access_token);
    if (*domain->name)
        json_object_set_new(object, "domain", json_string(port_domain_text(domain, call->arena)));
    return object;
}

/* To E2B's SDKs, a sandbox that is starting or has failed does not exist. */
static void reply_sandbox(struct e2b_call *call, int status, const Paddock__V1__Sandbox *sandbox,
                          const char *access_token)
{
    if (is_running(sandbox) || is_paused(sandbox))
        e2b_reply(call, status, describe(call, sandbox, access_token));
    else
        fail_not_running(call, sandbox);
}

static void reply_created(struct e2b_call *call, const void *response)
{
    const Paddock__V1__CreateSandboxResponse *created = response;
    reply_sandbox(call, 201, created->sandbox, created->access_token);
}

static int create_sandbox(struct e2b_call *call, json_t *body, pd_error *err)
{
    Paddock__V1__CreateSandboxRequest request = PADDOCK__V1__CREATE_SANDBOX_REQUEST__INIT;
    if (e2b_read_create(body, default_seconds(call), call->arena, &request, err) < 0)
        return -1;
    request.idempotency_key = e2b_idempotency_key(call);
    call->names_others = true;
    e2b_ask(call, &pd_method_create_sandbox, &request.base, reply_created);
    return 0;
}

/* ConnectSandbox resumes a sandbox only as it was. Any other way takes a second call. */
struct connection {
    Paddock__V1__ResumeSandboxRequest resume;
    char *access_token;
};

static void reply_resumed(struct e2b_call *call, const void *response)
{
    const struct connection *connection = call->kept;
    const Paddock__V1__ResumeSandboxResponse *resumed = response;
    reply_sandbox(call, 201, resumed->sandbox, connection->access_token);
}

static void connected(struct e2b_call *call, const void *response)
{
    struct connection *connection = call->kept;
    const Paddock__V1__ConnectSandboxResponse *found = response;
    if (is_paused(found->sandbox)) {
        connection->access_token = pd_arena_strdup(call->arena, found->access_token);
        e2b_ask(call, &pd_method_resume_sandbox, &connection->resume.base, reply_resumed);
    } else {
        reply_sandbox(call, found->resumed ? 201 : 200, found->sandbox, found->access_token);
    }
}

static int connect_sandbox(struct e2b_call *call, json_t *body, pd_error *err)
{
    struct connection *connection = call->kept = pd_arena_new(call->arena, struct connection);
    Paddock__V1__ResumeSandboxRequest *resume = &connection->resume;
    paddock__v1__resume_sandbox_request__init(resume);
    resume->sandbox_id = call->id;
    if (e2b_read_resume(body, default_seconds(call), call->arena, resume, err) < 0)
        return -1;

    Paddock__V1__ConnectSandboxRequest request = PADDOCK__V1__CONNECT_SANDBOX_REQUEST__INIT;
    request.sandbox_id = call->id;
    request.min_timeout = resume->timeout;
    request.resume = !resume->disk_only && !resume->vcpus && !resume->memory_mib;
    e2b_ask(call, &pd_method_connect_sandbox, &request.base, connected);
    return 0;
}

static void reply_refreshed(struct e2b_call *call, const void *response)
{
    const Paddock__V1__ConnectSandboxResponse *found = response;
    if (is_running(found->sandbox))
        e2b_reply(call, 204, NULL);
    else
        fail_not_running(call, found->sandbox);
}

static int refresh(struct e2b_call *call, json_t *body, pd_error *err)
{
    Paddock__V1__ConnectSandboxRequest request = PADDOCK__V1__CONNECT_SANDBOX_REQUEST__INIT;
    request.sandbox_id = call->id;
    if (e2b_read_refresh(body, call->arena, &request, err) < 0)
        return -1;
    e2b_ask(call, &pd_method_connect_sandbox, &request.base, reply_refreshed);
    return 0;
}

static int set_timeout(struct e2b_call *call, json_t *body, pd_error *err)
{
    Paddock__V1__SetSandboxTimeoutRequest request = PADDOCK__V1__SET_SANDBOX_TIMEOUT_REQUEST__INIT;
    request.sandbox_id = call->id;
    if (e2b_read_timeout(body, call->arena, &request, err) < 0)
        return -1;
    e2b_ask(call, &pd_method_set_sandbox_timeout, &request.base, e2b_reply_done);
    return 0;
}

/* E2B's `network` says nothing of tools, so the sandbox keeps those that it has. */
static void replace_network(struct e2b_call *call, const void *response)
{
    const Paddock__V1__GetSandboxPolicyResponse *present = response;
    Paddock__V1__SetSandboxPolicyRequest request = PADDOCK__V1__SET_SANDBOX_POLICY_REQUEST__INIT;
    request.sandbox_id = call->id;
    request.policy = call->kept;
    request.policy->tools = present->policy ? present->policy->tools : NULL;
    request.policy->n_tools = present->policy ? present->policy->n_tools : 0;
    call->names_others = true;
    e2b_ask(call, &pd_method_set_sandbox_policy, &request.base, e2b_reply_done);
}

static int update_network(struct e2b_call *call, json_t *body, pd_error *err)
{
    Paddock__V1__GetSandboxPolicyRequest request = PADDOCK__V1__GET_SANDBOX_POLICY_REQUEST__INIT;
    request.sandbox_id = call->id;
    if (!(call->kept = e2b_read_network(body, false, call->arena, err)))
        return -1;
    e2b_ask(call, &pd_method_get_sandbox_policy, &request.base, replace_network);
    return 0;
}

static void reply_paused(struct e2b_call *call, const void *response)
{
    if (((const Paddock__V1__PauseSandboxResponse *)response)->already_paused)
        e2b_fail(call, &(pd_error){PD_ALREADY_EXISTS, .message = "the sandbox is paused already"});
    else
        e2b_reply(call, 204, NULL);
}

static int pause_sandbox(struct e2b_call *call, json_t *body, pd_error *err)
{
    Paddock__V1__PauseSandboxRequest request = PADDOCK__V1__PAUSE_SANDBOX_REQUEST__INIT;
    request.sandbox_id = call->id;
    if (e2b_read_pause(body, call->arena, &request, err) < 0)
        return -1;
    e2b_ask(call, &pd_method_pause_sandbox, &request.base, reply_paused);
    return 0;
}

static json_t *describe_child(const struct e2b_call *call,
                              const Paddock__V1__ForkSandboxResponse__Child *child)
{
    if (is_running(child->sandbox) || is_paused(child->sandbox))
        return json_pack("{so}", "sandbox", describe(call, child->sandbox, child->access_token));
    pd_error err;
    pd_error_set(&err, PD_INTERNAL, "", "the fork did not start: %s",
                 child->sandbox ? child->sandbox->failure : "");
    return json_pack("{so}", "error", e2b_error_body(E2B_CONTROL_PLANE, &err, NULL));
}

static void reply_forked(struct e2b_call *call, const void *response)
{
    const Paddock__V1__ForkSandboxResponse *forked = response;
    json_t *children = json_array();
    for (size_t i = 0; i < forked->n_children; i++)
        json_array_append_new(children, describe_child(call, forked->children[i]));
    e2b_reply(call, 201, children);
}

static int fork_sandbox(struct e2b_call *call, json_t *body, pd_error *err)
{
    Paddock__V1__ForkSandboxRequest request = PADDOCK__V1__FORK_SANDBOX_REQUEST__INIT;
    request.sandbox_id = call->id;
    /* Newer SDKs send no timeout here, and their users expect a sandbox's usual one. */
    if (e2b_read_fork(body, DEFAULT_SECONDS, call->arena, &request, err) < 0)
        return -1;
    request.idempotency_key = e2b_idempotency_key(call);
    e2b_ask(call, &pd_method_fork_sandbox, &request.base, reply_forked);
    return 0;
}

static void reply_info(struct e2b_call *call, const void *response)
{
    const Paddock__V1__GetSandboxPolicyResponse *found = response;
    const Paddock__V1__Sandbox *sandbox = call->kept;
    json_t *info = describe(call, sandbox, NULL);
    e2b_describe_network(found->policy, info);
    e2b_describe_ports(sandbox->ports, info);
    e2b_reply(call, 200, info);
}

static void get_policy(struct e2b_call *call, const void *response)
{
    const Paddock__V1__Sandbox *sandbox =
        ((const Paddock__V1__GetSandboxResponse *)response)->sandbox;
    if (!is_running(sandbox) && !is_paused(sandbox)) {
        fail_not_running(call, sandbox);
        return;
    }
    call->kept = pd_message_copy(call->arena, &sandbox->base);
    Paddock__V1__GetSandboxPolicyRequest request = PADDOCK__V1__GET_SANDBOX_POLICY_REQUEST__INIT;
    request.sandbox_id = call->id;
    e2b_ask(call, &pd_method_get_sandbox_policy, &request.base, reply_info);
}

static int get_info(struct e2b_call *call, pd_error *err)
{
    (void)err;
    Paddock__V1__GetSandboxRequest request = PADDOCK__V1__GET_SANDBOX_REQUEST__INIT;
    request.sandbox_id = call->id;
    e2b_ask(call, &pd_method_get_sandbox, &request.base, get_policy);
    return 0;
}

static void reply_list(struct e2b_call *call, const void *response)
{
    const Paddock__V1__ListSandboxesResponse *page = response;
    json_t *sandboxes = json_array();
    for (size_t i = 0; i < page->n_sandboxes; i++)
        json_array_append_new(sandboxes, e2b_describe_sandbox(page->sandboxes[i], NULL));
    e2b_reply_page(call, sandboxes, page->next_page_token);
}

static int list_sandboxes(struct e2b_call *call, pd_error *err)
{
    Paddock__V1__ListSandboxesRequest request = PADDOCK__V1__LIST_SANDBOXES_REQUEST__INIT;
    /* Clients of the old route know neither pages nor paused sandboxes. */
    request.page_size = is_v2(call) ? 0 : MAX_PAGE_SIZE;
    const char *states = is_v2(call) ? "running,paused" : "running";
    if (e2b_read_list(&call->query, states, call->arena, &request, err) < 0)
        return -1;
    e2b_ask(call, &pd_method_list_sandboxes, &request.base, reply_list);
    return 0;
}

static int kill_sandbox(struct e2b_call *call, pd_error *err)
{
    (void)err;
    Paddock__V1__DeleteSandboxRequest request = PADDOCK__V1__DELETE_SANDBOX_REQUEST__INIT;
    request.sandbox_id = call->id;
    e2b_ask(call, &pd_method_delete_sandbox, &request.base, e2b_reply_done);
    return 0;
}

const struct e2b_route e2b_sandbox_routes[] = {
    {"GET", "/sandboxes", .serve = list_sandboxes},
    {"POST", "/sandboxes", .serve_body = create_sandbox},
    {"GET", "/sandboxes/?*", .serve = get_info},
    {"DELETE", "/sandboxes/?*", .serve = kill_sandbox},
    {"POST", "/sandboxes/?*/connect", .serve_body = connect_sandbox},
    {"POST", "/sandboxes/?*/fork", .serve_body = fork_sandbox},
    {"PUT", "/sandboxes/?*/network", .serve_body = update_network},
    {"POST", "/sandboxes/?*/pause", .serve_body = pause_sandbox},
    {"POST", "/sandboxes/?*/refreshes", .serve_body = refresh},
    {"POST", "/sandboxes/?*/resume", .serve_body = connect_sandbox},
    {"POST", "/sandboxes/?*/timeout", .serve_body = set_timeout},
    {NULL},
};
