#include "services/snapshot-store/snapshots/snapshot.h"

#include <inttypes.h>

int snapshot_open_row(struct snapshot *snapshot, struct store *store,
                      const struct snapshot_row *row, pd_error *err)
{
    snapshot->key = row->key;
    if (scope_open(&snapshot->scope, store, row->key.tenant, false, err) < 0)
        return -1;
    return root_open(&snapshot->scope.own, row->key.id, row->root, &snapshot->root, err);
}

int snapshot_open(struct snapshot *snapshot, struct store *store, struct snapshot_key key,
                  pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct snapshot_row row;
    if (snapshots_find(store->db, key, &arena, &row, err) < 0)
        return -1;
    if (!row.root.data)
        return fail_snapshot_not_found(key, err);
    return snapshot_open_row(snapshot, store, &row, err) < 0 ? snapshot_explain(store, key, err)
                                                             : 0;
}

void snapshot_done(struct snapshot *snapshot)
{
    scope_done(&snapshot->scope);
}

int snapshot_explain(struct store *store, struct snapshot_key key, pd_error *err)
{
    if (err->code != PD_DATA_LOSS)
        return -1;
    pd_autoarena pd_arena arena = {0};
    struct snapshot_row row;
    if (snapshots_find(store->db, key, &arena, &row, NULL) == 0 && !row.root.data)
        return fail_snapshot_not_found(key, err);
    return pd_wrap(err, "the snapshot %s is damaged", key.id);
}

int range_check(const struct root *root, const Range *range, pd_error *err)
{
    if (!range || (int)range->part <= DESCRIPTION_PART || (int)range->part >= PART_SLOTS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a range names no part");
    uint64_t size = root->sizes[range->part];
    if (range->offset > size || range->length > size - range->offset)
        return pd_fail(err, PD_OUT_OF_RANGE,
                       "%" PRIu64 " bytes at %" PRIu64 " are beyond the %" PRIu64 " of part %d",
                       range->length, range->offset, size, (int)range->part);
    if (range->offset % PAGE_BYTES != 0 ||
        (range->length % PAGE_BYTES != 0 && range->offset + range->length != size))
        return pd_fail(err, PD_INVALID_ARGUMENT, "a range is not made of whole pages");
    return 0;
}

uint64_t pages_in(uint64_t bytes)
{
    return (bytes + PAGE_BYTES - 1) / PAGE_BYTES;
}
