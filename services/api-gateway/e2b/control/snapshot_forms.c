#include "services/api-gateway/e2b/control/snapshot_forms.h"

#include <string.h>

#include "e2b/api.pb-c.h"
#include "services/api-gateway/e2b/control/query.h"
#include "services/api-gateway/e2b/control/settings.h"
#include "services/api-gateway/e2b/control/template_forms.h"

int e2b_read_snapshot(const json_t *body, pd_arena *arena,
                      Paddock__V1__CreateSnapshotRequest *request, pd_error *err)
{
    E2b__SnapshotBody *snapshot;
    if (e2b_decode(&e2b__snapshot_body__descriptor, body, arena, &snapshot, err) < 0)
        return -1;
    request->name = e2b_template_name(snapshot->name, arena);
    request->move_name = *request->name != '\0';
    request->disk_only = snapshot->memory && !snapshot->memory->value;
    return 0;
}

int e2b_read_snapshot_list(const pd_url_query *query, pd_arena *arena,
                           Paddock__V1__ListSnapshotsRequest *request, char **name, pd_error *err)
{
    static Paddock__V1__SnapshotKind manual[] = {PADDOCK__V1__SNAPSHOT_KIND__SNAPSHOT_KIND_MANUAL};
    request->kinds = manual;
    request->n_kinds = PD_COUNT(manual);
    static const char *const names[] = {"sandboxID", "name", "limit", "nextToken", NULL};
    if (e2b_check_query(query, names, err) < 0)
        return -1;
    const char *sandbox_id = pd_url_query_get(query, "sandboxID");
    const char *given_name = pd_url_query_get(query, "name");
    request->sandbox_id = pd_arena_strdup(arena, sandbox_id ? sandbox_id : "");
    *name = given_name ? e2b_template_name(given_name, arena) : NULL;
    return e2b_read_page(query, &request->page_size, &request->page_token, err);
}

json_t *e2b_describe_snapshot(const Paddock__V1__Snapshot *snapshot)
{
    bool named = *snapshot->name;
    const char *name = named ? snapshot->name : snapshot->id;
    json_t *id = json_sprintf("%s%s", name, strchr(name, ':') ? "" : ":default");
    return json_pack("{so s[O*]}", "snapshotID", id, "names", named ? id : NULL);
}
