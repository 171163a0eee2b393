#include "services/api-gateway/e2b/sandboxes.h"

#include <fnmatch.h>
#include <string.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "paddock/v1/sandboxes.methods.h"
#include "services/api-gateway/e2b/sandbox_forms.h"

#define MAX_PAGE_SIZE 1000

static bool is_v2(const struct e2b_call *call)
{
    return pd_text_after(call->exchange->path, "/v2/");
}

static uint32_t default_timeout_seconds(const struct e2b_call *call)
{
    return is_v2(call) ? 300 : 15;
}

static char *idempotency_key(const struct e2b_call *call)
{
    const char *key = pd_http_header_value(call->exchange, "idempotency-key");
    return pd_arena_strdup(call->arena, key ? key : "");
}

static void reply_done(struct e2b_call *call, const void *response)
{
    (void)response;
    e2b_reply(call, 204, NULL);
}

/* To E2B's SDKs, a sandbox that is starting or has failed does not exist. */
static void reply_sandbox(struct e2b_call *call, int status, const Paddock__V1__Sandbox *sandbox,
                          const char *access_token)
{
    if (sandbox && sandbox->state == PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_RUNNING) {
        e2b_reply(call, status, e2b_describe_sandbox(sandbox, access_token));
        return;
    }
    const char *failure = sandbox ? sandbox->failure : "";
    pd_error err;
    pd_error_set(&err, PD_FAILED_PRECONDITION, PD_REASON_SANDBOX_NOT_RUNNING,
                 "the sandbox is not running%s%s", *failure ? ": " : "", failure);
    e2b_fail(call, &err);
}

static void reply_created(struct e2b_call *call, const void *response)
{
    const Paddock__V1__CreateSandboxResponse *created = response;
    reply_sandbox(call, 201, created->sandbox, created->access_token);
}

static int create(struct e2b_call *call, json_t *body, pd_error *err)
{
    Paddock__V1__CreateSandboxRequest request = PADDOCK__V1__CREATE_SANDBOX_REQUEST__INIT;
    if (e2b_read_create(body, default_timeout_seconds(call), call->arena, &request, err) < 0)
        return -1;
    request.idempotency_key = idempotency_key(call);
    call->unsafe_to_repeat = !*request.idempotency_key;
    e2b_ask(call, &pd_method_create_sandbox, &request.base, reply_created);
    return 0;
}

static void reply_connected(struct e2b_call *call, const void *response)
{
    const Paddock__V1__ConnectSandboxResponse *connected = response;
    reply_sandbox(call, 200, connected->sandbox, connected->access_token);
}

static int connect_to(struct e2b_call *call, json_t *body, pd_error *err)
{
    Paddock__V1__ConnectSandboxRequest request = PADDOCK__V1__CONNECT_SANDBOX_REQUEST__INIT;
    request.sandbox_id = call->sandbox_id;
    if (e2b_read_connect(body, default_timeout_seconds(call), call->arena, &request, err) < 0)
        return -1;
    e2b_ask(call, &pd_method_connect_sandbox, &request.base, reply_connected);
    return 0;
}

static int refresh(struct e2b_call *call, json_t *body, pd_error *err)
{
    Paddock__V1__ConnectSandboxRequest request = PADDOCK__V1__CONNECT_SANDBOX_REQUEST__INIT;
    request.sandbox_id = call->sandbox_id;
    if (e2b_read_refresh(body, call->arena, &request, err) < 0)
        return -1;
    e2b_ask(call, &pd_method_connect_sandbox, &request.base, reply_done);
    return 0;
}

static int set_timeout(struct e2b_call *call, json_t *body, pd_error *err)
{
    Paddock__V1__SetSandboxTimeoutRequest request = PADDOCK__V1__SET_SANDBOX_TIMEOUT_REQUEST__INIT;
    request.sandbox_id = call->sandbox_id;
    if (e2b_read_timeout(body, call->arena, &request, err) < 0)
        return -1;
    e2b_ask(call, &pd_method_set_sandbox_timeout, &request.base, reply_done);
    return 0;
}

static void reply_info(struct e2b_call *call, const void *response)
{
    reply_sandbox(call, 200, ((const Paddock__V1__GetSandboxResponse *)response)->sandbox, NULL);
}

static int get_info(struct e2b_call *call, pd_error *err)
{
    (void)err;
    Paddock__V1__GetSandboxRequest request = PADDOCK__V1__GET_SANDBOX_REQUEST__INIT;
    request.sandbox_id = call->sandbox_id;
    e2b_ask(call, &pd_method_get_sandbox, &request.base, reply_info);
    return 0;
}

static int kill_sandbox(struct e2b_call *call, pd_error *err)
{
    (void)err;
    Paddock__V1__DeleteSandboxRequest request = PADDOCK__V1__DELETE_SANDBOX_REQUEST__INIT;
    request.sandbox_id = call->sandbox_id;
    e2b_ask(call, &pd_method_delete_sandbox, &request.base, reply_done);
    return 0;
}

static void reply_page(struct e2b_call *call, const void *response)
{
    const Paddock__V1__ListSandboxesResponse *page = response;
    json_t *sandboxes = json_array();
    for (size_t i = 0; i < page->n_sandboxes; i++)
        json_array_append_new(sandboxes, e2b_describe_sandbox(page->sandboxes[i], NULL));
    if (*page->next_page_token)
        pd_http_add_header(call->exchange, "x-next-token", page->next_page_token);
    e2b_reply(call, 200, sandboxes);
}

/* No sandbox is ever paused. The call was made all the same, to check the key. */
static void reply_paused_page(struct e2b_call *call, const void *response)
{
    (void)response;
    e2b_reply(call, 200, json_array());
}

static int list(struct e2b_call *call, pd_error *err)
{
    Paddock__V1__ListSandboxesRequest request = PADDOCK__V1__LIST_SANDBOXES_REQUEST__INIT;
    /* Clients of the old route do not ask for further pages. */
    request.page_size = is_v2(call) ? 0 : MAX_PAGE_SIZE;
    bool paused_only;
    if (e2b_read_list(&call->query, call->arena, &request, &paused_only, err) < 0)
        return -1;
    e2b_ask(call, &pd_method_list_sandboxes, &request.base,
            paused_only ? reply_paused_page : reply_page);
    return 0;
}

static int report_health(struct e2b_call *call, pd_error *err)
{
    (void)err;
    e2b_reply(call, 204, NULL);
    return 0;
}

/* Patterns are fnmatch's, also match below a path if `unsupported`, and leave out the version. A
 * route has one of its last three members. */
static const struct route {
    const char *method;
    const char *pattern;
    int (*serve)(struct e2b_call *call, pd_error *err);
    e2b_body_step *serve_body;
    const char *unsupported;
} routes[] = {
    {"GET", "/health", .serve = report_health},
    {"GET", "/sandboxes", .serve = list},
    {"POST", "/sandboxes", .serve_body = create},
    {.pattern = "/sandboxes/metrics", .unsupported = "metrics"},
    {"GET", "/sandboxes/?*", .serve = get_info},
    {"DELETE", "/sandboxes/?*", .serve = kill_sandbox},
    {"POST", "/sandboxes/?*/connect", .serve_body = connect_to},
    {"POST", "/sandboxes/?*/refreshes", .serve_body = refresh},
    {"POST", "/sandboxes/?*/timeout", .serve_body = set_timeout},
    {.pattern = "/sandboxes/*/fork", .unsupported = "forking"},
    {.pattern = "/sandboxes/*/logs", .unsupported = "sandbox logs"},
    {.pattern = "/sandboxes/*/metrics", .unsupported = "metrics"},
    {.pattern = "/sandboxes/*/network", .unsupported = "network settings"},
    {.pattern = "/sandboxes/*/pause*", .unsupported = "pausing"},
    {.pattern = "/sandboxes/*/resume", .unsupported = "pausing"},
    {.pattern = "/sandboxes/*/snapshots", .unsupported = "snapshots"},
    {.pattern = "/secrets", .unsupported = "secrets"},
    {.pattern = "/snapshots", .unsupported = "snapshots"},
    {.pattern = "/teams", .unsupported = "teams"},
    {.pattern = "/templates", .unsupported = "managing templates"},
    {.pattern = "/volume*", .unsupported = "volumes"},
};

static const char *without_version(const char *path)
{
    return fnmatch("/v[23]/*", path, 0) == 0 ? path + strlen("/v2") : path;
}

static const struct route *find_route(const char *method, const char *path)
{
    for (const struct route *route = routes; route < routes + PD_COUNT(routes); route++) {
        int flags = FNM_PATHNAME | (route->unsupported ? FNM_LEADING_DIR : 0);
        if ((route->unsupported || strcmp(route->method, method) == 0) &&
            fnmatch(route->pattern, path, flags) == 0)
            return route;
    }
    return NULL;
}

int e2b_serve_control_plane(struct e2b_call *call, pd_error *err)
{
    const char *path = without_version(call->exchange->path);
    const struct route *route = find_route(call->exchange->method, path);
    if (!route)
        return e2b_no_route(call, err);
    if (route->unsupported)
        return e2b_unsupported(route->unsupported, err);

    pd_url_path parsed;
    if (pd_url_parse_path(path, call->arena, &parsed, err) < 0)
        return -1;
    call->sandbox_id = parsed.count > 1 ? parsed.segments[1] : NULL;
    if (route->serve)
        return route->serve(call, err);
    e2b_read_body(call, route->serve_body);
    return 0;
}
