#include "services/api-gateway/e2b/control/router.h"

#include <fnmatch.h>
#include <string.h>

#include "services/api-gateway/e2b/control/builds.h"
#include "services/api-gateway/e2b/control/missing.h"
#include "services/api-gateway/e2b/control/monitoring.h"
#include "services/api-gateway/e2b/control/sandboxes.h"
#include "services/api-gateway/e2b/control/secrets.h"
#include "services/api-gateway/e2b/control/snapshots.h"
#include "services/api-gateway/e2b/control/templates.h"
#include "services/api-gateway/e2b/control/volume_content.h"
#include "services/api-gateway/e2b/control/volumes.h"

static int report_health(struct e2b_call *call, pd_error *err)
{
    (void)err;
    e2b_reply(call, 204, NULL);
    return 0;
}

static const struct e2b_route own_routes[] = {
    {"GET", "/health", .serve = report_health},
    {NULL},
};

/* The first route that matches is taken. */
static const struct e2b_route *const tables[] = {
    own_routes,          e2b_monitoring_routes,     e2b_sandbox_routes,
    e2b_volume_routes,   e2b_volume_content_routes, e2b_secret_routes,
    e2b_snapshot_routes, e2b_template_routes,       e2b_build_routes,
    e2b_missing_routes,
};

static const char *without_version(const char *path)
{
    return fnmatch("/v[23]/*", path, 0) == 0 ? path + strlen("/v2") : path;
}

static bool matches(const struct e2b_route *route, const char *method, const char *path)
{
    if (!route->method)
        return fnmatch(route->pattern, path, FNM_PATHNAME | FNM_LEADING_DIR) == 0;
    return strcmp(route->method, method) == 0 && fnmatch(route->pattern, path, FNM_PATHNAME) == 0;
}

static const struct e2b_route *find_route(const char *method, const char *path)
{
    for (size_t i = 0; i < PD_COUNT(tables); i++) {
        for (const struct e2b_route *route = tables[i]; route->pattern; route++) {
            if (matches(route, method, path))
                return route;
        }
    }
    return NULL;
}

int e2b_serve_control_plane(struct e2b_call *call, pd_error *err)
{
    const char *path = without_version(call->exchange->path);
    const struct e2b_route *route = find_route(call->exchange->method, path);
    if (!route)
        return e2b_no_route(call, err);
    if (route->unsupported)
        return e2b_unsupported(route->unsupported, err);

    if (pd_url_parse_path(path, call->arena, &call->path, err) < 0)
        return -1;
    call->id = call->path.count > 1 ? call->path.segments[1] : NULL;
    if (route->serve)
        return route->serve(call, err);
    e2b_read_body(call, route->serve_body);
    return 0;
}
