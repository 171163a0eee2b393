#include "services/template-builder/work/janitor.h"

#include "common/base/clock.h"
#include "common/message/time.h"
#include "services/template-builder/tables/expiry.h"
#include "services/template-builder/work/workshop.h"

/* Longer than any call that makes a snapshot. */
#define STRAY_AGE_MS 3600000

static int release_strays_among(struct builder *builder,
                                const Paddock__Internal__V1__ListBuildSnapshotsResponse *page,
                                pd_arena *arena, pd_error *err)
{
    pd_db_value *ids = pd_arena_array(arena, page->n_snapshots, sizeof *ids);
    for (size_t i = 0; i < page->n_snapshots; i++)
        ids[i] = pd_db_text(page->snapshots[i]->id);
    pd_db_rows strays;
    if (expiry_find_strays(&(struct scope){builder->db, .arena = arena}, ids, page->n_snapshots,
                           &strays, err) < 0)
        return -1;
    for (size_t i = 0; i < strays.count; i++) {
        Paddock__Internal__V1__BuildSnapshot *stray = page->snapshots[pd_db_next_int(&strays)];
        if (workshop_release(builder, stray->tenant_id, &stray->id, 1, err) < 0)
            return -1;
    }
    return 0;
}

/* Those that a replica made, and died before it could record. */
static int release_strays(struct builder *builder, pd_error *err)
{
    pd_autoarena pd_arena lasting = {0};
    Paddock__Internal__V1__ListBuildSnapshotsRequest request =
        PADDOCK__INTERNAL__V1__LIST_BUILD_SNAPSHOTS_REQUEST__INIT;
    request.min_age = pd_duration_new(&lasting, STRAY_AGE_MS);
    while (!builder->stopping) {
        pd_autoarena pd_arena arena = {0};
        Paddock__Internal__V1__ListBuildSnapshotsResponse *page;
        if (workshop_call_briefly(builder, &pd_method_list_build_snapshots, &request, &arena, &page,
                                  err) < 0)
            return -1;
        if (page->n_snapshots == 0)
            break;
        if (release_strays_among(builder, page, &arena, err) < 0)
            return -1;
        request.after_id = pd_arena_strdup(&lasting, page->snapshots[page->n_snapshots - 1]->id);
    }
    return 0;
}

static int sweep(struct builder *builder, pd_error *err)
{
    /* A row that cannot go now must not keep the others' snapshots. */
    int removed = expiry_remove_rows(builder->db, &builder->settings->keep, err);
    int released = 1;
    while (released > 0 && !builder->stopping)
        released = expiry_release_some(builder->db, workshop_release, builder, err);
    if (removed < 0 || released < 0)
        return -1;
    if (pd_monotonic_ms() < builder->next_stray_search_ms)
        return 0;
    builder->next_stray_search_ms = pd_monotonic_ms() + STRAY_AGE_MS;
    return release_strays(builder, err);
}

int janitor_sweep(void *user, pd_error *err)
{
    struct builder *builder = user;
    return sweep(builder, err) < 0 && !builder->stopping ? -1 : 0;
}
