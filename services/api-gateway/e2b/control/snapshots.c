#include "services/api-gateway/e2b/control/snapshots.h"

#include "common/base/text.h"
#include "paddock/v1/snapshots.methods.h"
#include "services/api-gateway/e2b/control/snapshot_forms.h"

static void reply_created(struct e2b_call *call, const void *response)
{
    const Paddock__V1__CreateSnapshotResponse *created = response;
    e2b_reply(call, 201, e2b_describe_snapshot(created->snapshot));
}

static int create_snapshot(struct e2b_call *call, json_t *body, pd_error *err)
{
    Paddock__V1__CreateSnapshotRequest request = PADDOCK__V1__CREATE_SNAPSHOT_REQUEST__INIT;
    request.sandbox_id = call->id;
    if (e2b_read_snapshot(body, call->arena, &request, err) < 0)
        return -1;
    request.idempotency_key = e2b_idempotency_key(call);
    e2b_ask(call, &pd_method_create_snapshot, &request.base, reply_created);
    return 0;
}

static void reply_list(struct e2b_call *call, const void *response)
{
    const Paddock__V1__ListSnapshotsResponse *page = response;
    json_t *snapshots = json_array();
    for (size_t i = 0; page && i < page->n_snapshots; i++)
        json_array_append_new(snapshots, e2b_describe_snapshot(page->snapshots[i]));
    e2b_reply_page(call, snapshots, page ? page->next_page_token : "");
}

static void reply_named(struct e2b_call *call, const void *response)
{
    const Paddock__V1__GetSnapshotResponse *found = response;
    const char *sandbox_id = call->kept;
    json_t *snapshots = json_array();
    if (found && found->snapshot->kind == PADDOCK__V1__SNAPSHOT_KIND__SNAPSHOT_KIND_MANUAL &&
        (!*sandbox_id || pd_text_equal(sandbox_id, found->snapshot->sandbox_id)))
        json_array_append_new(snapshots, e2b_describe_snapshot(found->snapshot));
    e2b_reply_page(call, snapshots, "");
}

static int list_snapshots(struct e2b_call *call, pd_error *err)
{
    Paddock__V1__ListSnapshotsRequest list = PADDOCK__V1__LIST_SNAPSHOTS_REQUEST__INIT;
    Paddock__V1__GetSnapshotRequest get = PADDOCK__V1__GET_SNAPSHOT_REQUEST__INIT;
    if (e2b_read_snapshot_list(&call->query, call->arena, &list, &get.snapshot, err) < 0)
        return -1;
    call->may_find_nothing = true; /* to E2B, an unknown sandbox or name is an empty list */
    if (!get.snapshot) {
        e2b_ask(call, &pd_method_list_snapshots, &list.base, reply_list);
        return 0;
    }
    call->kept = list.sandbox_id;
    e2b_ask(call, &pd_method_get_snapshot, &get.base, reply_named);
    return 0;
}

const struct e2b_route e2b_snapshot_routes[] = {
    {"POST", "/sandboxes/?*/snapshots", .serve_body = create_snapshot},
    {"GET", "/snapshots", .serve = list_snapshots},
    {NULL},
};
