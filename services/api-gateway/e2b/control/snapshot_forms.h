/* Snapshots, which E2B has as templates: their bodies, queries and JSON. */
#pragma once

#include "common/http/url.h"
#include "common/json/json.h"
#include "paddock/v1/snapshots.pb-c.h"

/* Both fill `request`, which is initialised, from `arena`. */
int e2b_read_snapshot(const json_t *body, pd_arena *arena,
                      Paddock__V1__CreateSnapshotRequest *request, pd_error *err);
/* `name` is the filter of that name, which the native list lacks, or NULL. */
int e2b_read_snapshot_list(const pd_url_query *query, pd_arena *arena,
                           Paddock__V1__ListSnapshotsRequest *request, char **name, pd_error *err);

json_t *e2b_describe_snapshot(const Paddock__V1__Snapshot *snapshot);
