#include "services/api-gateway/e2b/control_plane.h"

#include <fnmatch.h>
#include <string.h>

#include "services/api-gateway/e2b/sandboxes.h"
#include "services/api-gateway/e2b/secrets.h"
#include "services/api-gateway/e2b/snapshots.h"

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
    {"GET", "/sandboxes", .serve = e2b_list_sandboxes},
    {"POST", "/sandboxes", .serve_body = e2b_create},
    {.pattern = "/sandboxes/metrics", .unsupported = "metrics"},
    {"GET", "/sandboxes/?*", .serve = e2b_get_info},
    {"DELETE", "/sandboxes/?*", .serve = e2b_kill},
    {"POST", "/sandboxes/?*/connect", .serve_body = e2b_connect},
    {"POST", "/sandboxes/?*/fork", .serve_body = e2b_fork},
    {"PUT", "/sandboxes/?*/network", .serve_body = e2b_update_network},
    {"POST", "/sandboxes/?*/pause", .serve_body = e2b_pause},
    {"POST", "/sandboxes/?*/refreshes", .serve_body = e2b_refresh},
    {"POST", "/sandboxes/?*/resume", .serve_body = e2b_connect},
    {"POST", "/sandboxes/?*/snapshots", .serve_body = e2b_create_snapshot},
    {"POST", "/sandboxes/?*/timeout", .serve_body = e2b_set_timeout},
    {.pattern = "/sandboxes/*/logs", .unsupported = "sandbox logs"},
    {.pattern = "/sandboxes/*/metrics", .unsupported = "metrics"},
    {.pattern = "/sandboxes/*/paused-retention", .unsupported = "expiry of paused sandboxes"},
    {"GET", "/secrets", .serve = e2b_list_secrets},
    {"POST", "/secrets", .serve_body = e2b_create_secret},
    {"GET", "/secrets/?*", .serve = e2b_get_secret},
    {"POST", "/secrets/?*", .serve_body = e2b_update_secret},
    {"DELETE", "/secrets/?*", .serve = e2b_delete_secret},
    {"GET", "/snapshots", .serve = e2b_list_snapshots},
    {.pattern = "/teams", .unsupported = "teams"},
    {.pattern = "/templates/tags", .unsupported = "template tags"},
    {"DELETE", "/templates/?*", .serve = e2b_delete_snapshot},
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
    call->id = parsed.count > 1 ? parsed.segments[1] : NULL;
    if (route->serve)
        return route->serve(call, err);
    e2b_read_body(call, route->serve_body);
    return 0;
}
