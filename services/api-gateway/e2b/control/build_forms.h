/* E2B's builds: their bodies, queries and JSON. */
#pragma once

#include "common/http/url.h"
#include "common/json/json.h"
#include "paddock/v1/templates.pb-c.h"

/* These three fill `request`, which is initialised, from `arena`. */
int e2b_read_draft(json_t *body, pd_arena *arena, Paddock__V1__CreateBuildRequest *request,
                   pd_error *err);
int e2b_read_build_list(const pd_url_query *query, pd_arena *arena,
                        Paddock__V1__ListBuildsRequest *request, pd_error *err);

/* Which entries of its log a build's status shows. */
struct e2b_log_window {
    uint64_t offset;
    uint64_t limit;
    bool only_failure; /* no other entry is above the level "info" */
};

int e2b_read_log_window(const pd_url_query *query, struct e2b_log_window *window, pd_error *err);

const char *e2b_build_status(Paddock__V1__BuildState state);

json_t *e2b_describe_draft(const Paddock__V1__Build *build);

/* With the tags of `template` that point at it. */
json_t *e2b_describe_build(const Paddock__V1__Build *build, const Paddock__V1__Template *template);

/* `page` has the build, and the entries from the window's offset on. */
json_t *e2b_describe_status(const Paddock__V1__ReadBuildLogResponse *page,
                            const struct e2b_log_window *window);

/* Adds cpuCount, memoryMB, diskSizeMB and envdVersion. `shape` may be NULL. */
void e2b_describe_shape(const Paddock__V1__Shape *shape, json_t *object);
