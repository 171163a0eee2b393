#include "services/snapshot-store/upkeep/collect.h"

#include "common/base/clock.h"
#include "services/snapshot-store/catalog/accounts.h"
#include "services/snapshot-store/upkeep/compact.h"
#include "services/snapshot-store/upkeep/orphans.h"
#include "services/snapshot-store/upkeep/survey.h"
#include "services/snapshot-store/upkeep/volume_survey.h"
#include "services/snapshot-store/upkeep/volume_sweep.h"

enum { POLL_MS = 50 };

/* The collection of one tenant's chunks. */
struct pass {
    struct store *store;
    struct collection *collection;
    const char *tenant;
    const char *users; /* whose snapshots and uploads may need them; NULL for everyone's */
    struct lease lease;
    struct survey marks; /* what snapshots need */
    struct name_set volume_marks;
    struct recount recount;
};

static void pass_done(struct pass *pass)
{
    survey_done(&pass->marks);
    name_set_done(&pass->volume_marks);
    lease_release(&pass->lease);
}

static int pause_for(const struct pass *pass, const char *what, pd_error *err)
{
    if (pd_monotonic_ms() >= pass->collection->deadline_ms)
        return pd_fail(err, PD_UNAVAILABLE, "the collection is still waiting for %s; try later",
                       what);
    pd_sleep_ms(POLL_MS);
    return store_check_running(pass->store, err);
}

static int await_turn(struct pass *pass, pd_error *err)
{
    while (lease_for_collection(pass->store->leases, &pass->lease, err) < 0)
        if (err->code != PD_ALREADY_EXISTS || pause_for(pass, "another collection", err) < 0)
            return -1;
    return 0;
}

static int await_uploads(const struct pass *pass, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const char *uploads = NULL;
    while ((uploads = leases_of_uploads(pass->store->leases, pass->users, uploads, &arena, err)) &&
           uploads[0])
        if (pause_for(pass, "an upload", err) < 0)
            return -1;
    return uploads ? 0 : -1;
}

static int mark(struct pass *pass, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    size_t count;
    const struct snapshot_row *rows =
        snapshots_list(pass->store->db, pass->users, &arena, &count, err);
    if (!rows)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (survey_snapshot(&pass->marks, &rows[i], err) < 0)
            return pd_wrap(err, "cannot collect until the snapshot %s is readable or deleted",
                           rows[i].key.id);
    return pass->users ? volumes_mark(pass->store, pass->tenant, &pass->volume_marks, err) : 0;
}

/* Brings the index in line with the marks: by condemning, or in the end by removing. */
static int judge_pack(struct pass *pass, const struct pack_row *pack, bool final, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    size_t count;
    const struct chunk_row *chunks = index_list_chunks(pass->store->db, pack, &arena, &count, err);
    if (!chunks)
        return -1;
    pd_autobuffer pd_buffer acquitted = {0};
    pd_autobuffer pd_buffer dead = {0};
    size_t in_snapshots = 0;
    for (size_t i = 0; i < count; i++) {
        bool marked = survey_has(&pass->marks, &chunks[i].name);
        in_snapshots += marked;
        marked = marked || name_set_has(&pass->volume_marks, &chunks[i].name);
        if (marked && chunks[i].condemned)
            pd_buffer_append(&acquitted, &chunks[i].name, sizeof chunks[i].name);
        else if (!marked && chunks[i].condemned == final)
            pd_buffer_append(&dead, &chunks[i].name, sizeof chunks[i].name);
    }
    if (final && in_snapshots > 0 && pass->users && pack->id <= pass->recount.last_pack)
        pass->recount.needed_bytes += pack->size * in_snapshots / pack->chunk_count;
    if (index_condemn(&pass->lease, &acquitted, false, err) < 0)
        return -1;
    return final ? index_remove_condemned(&pass->lease, &dead, err)
                 : index_condemn(&pass->lease, &dead, true, err);
}

static int mark_and_judge(struct pass *pass, bool final, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    size_t count;
    const struct pack_row *packs =
        index_list_packs(pass->store->db, pass->tenant, &arena, &count, err);
    if (!packs || mark(pass, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (store_check_running(pass->store, err) < 0 ||
            judge_pack(pass, &packs[i], final, err) < 0)
            return -1;
    return 0;
}

static int collect_tenant(struct store *store, struct collection *collection, const char *tenant,
                          pd_error *err)
{
    bool shared = !tenant[0];
    pd_cleanup(pass_done) struct pass pass = {store, collection, tenant, shared ? NULL : tenant,
                                              .marks = {store, .follows_shared = shared}};
    /* An upload that fails may add packs until it ends. Those of one that is under way now must not
     * outlast an erasure, so that waits for it first. */
    if (await_turn(&pass, err) < 0 || (collection->erase && await_uploads(&pass, err) < 0) ||
        accounts_begin_recount(&pass.lease, tenant, &pass.recount, err) < 0 ||
        mark_and_judge(&pass, false, err) < 0 || await_uploads(&pass, err) < 0 ||
        mark_and_judge(&pass, true, err) < 0 ||
        accounts_end_recount(&pass.lease, tenant, &pass.recount, err) < 0)
        return -1;
    return compact(store, &pass.lease, tenant, collection->erase, &collection->freed_bytes, err);
}

int collect(struct store *store, struct collection *collection, pd_error *err)
{
    if ((collection->erase && volumes_end_grace(store, collection->tenant, err) < 0) ||
        volumes_sweep(store, err) < 0)
        return -1;
    pd_autoarena pd_arena arena = {0};
    char *only[] = {(char *)collection->tenant, NULL};
    char **tenants = collection->tenant ? only : index_list_tenants(store->db, &arena, err);
    if (!tenants ||
        (!collection->tenant && snapshots_expire(store->db, collection->base_lifetime_ms, err) < 0))
        return -1;

    pd_error first = {PD_OK};
    for (; *tenants; tenants++) {
        if (collect_tenant(store, collection, *tenants, err) == 0)
            continue;
        if (err->code != PD_DATA_LOSS && err->code != PD_RESOURCE_EXHAUSTED)
            return -1;
        if (first.code == PD_OK)
            first = *err;
    }
    struct orphans orphans;
    if (orphans_find(store, true, &orphans, err) < 0 ||
        index_total_size(store->db, collection->tenant, &collection->kept_bytes, err) < 0)
        return -1;
    collection->freed_bytes += orphans.bytes;
    return first.code == PD_OK ? 0 : pd_fail_with(err, &first);
}

int collect_near_quota(struct store *store, pd_error *err)
{
    for (;;) {
        pd_autoarena pd_arena arena = {0};
        struct collection collection = {.deadline_ms = INT64_MAX};
        if (accounts_take_due(store->db, &collection.tenant, &arena, err) < 0)
            return -1;
        if (!collection.tenant)
            return 0;
        if (collect_tenant(store, &collection, collection.tenant, err) < 0)
            return pd_wrap(err, "tenant %s", collection.tenant);
    }
}
