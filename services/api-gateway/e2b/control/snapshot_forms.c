#include "services/api-gateway/e2b/control/snapshot_forms.h"

#include <string.h>

#include "common/base/text.h"
#include "e2b/api.pb-c.h"
#include "services/api-gateway/e2b/control/template_forms.h"
#include "services/api-gateway/e2b/errors.h"

#define DEFAULT_TAG ":default"

int e2b_read_limit(const char *text, uint32_t *page_size, pd_error *err)
{
    uint64_t limit;
    if (pd_parse_unsigned(text, UINT32_MAX, &limit, err) < 0)
        return -1;
    *page_size = (uint32_t)limit;
    return 0;
}

int e2b_read_snapshot(const json_t *body, pd_arena *arena,
                      Paddock__V1__CreateSnapshotRequest *request, pd_error *err)
{
    E2b__SnapshotBody *snapshot;
    if (pd_json_to_message(&e2b__snapshot_body__descriptor, body, PD_JSON_REFUSE_UNKNOWN, arena,
                           &snapshot, err) < 0)
        return -1;
    request->name = e2b_template_name(snapshot->name, arena);
    if (strchr(request->name, ':'))
        return e2b_unsupported("tags in a snapshot's name", err);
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
    *name = NULL;
    for (size_t i = 0; i < query->count; i++) {
        const pd_url_parameter *filter = &query->parameters[i];
        if (strcmp(filter->name, "sandboxID") == 0)
            request->sandbox_id = filter->value;
        else if (strcmp(filter->name, "name") == 0)
            *name = e2b_template_name(filter->value, arena);
        else if (strcmp(filter->name, "nextToken") == 0)
            request->page_token = filter->value;
        else if (strcmp(filter->name, "limit") != 0)
            return pd_fail(err, PD_INVALID_ARGUMENT, "%.80s: there is no such filter",
                           filter->name);
        else if (e2b_read_limit(filter->value, &request->page_size, err) < 0)
            return pd_wrap(err, "limit");
    }
    return 0;
}

json_t *e2b_describe_snapshot(const Paddock__V1__Snapshot *snapshot)
{
    bool named = *snapshot->name;
    json_t *id = json_sprintf("%s" DEFAULT_TAG, named ? snapshot->name : snapshot->id);
    return json_pack("{so s[O*]}", "snapshotID", id, "names", named ? id : NULL);
}
