#include "services/snapshot-store/upkeep/scrub.h"

#include "common/base/clock.h"
#include "services/snapshot-store/upkeep/orphans.h"
#include "services/snapshot-store/upkeep/survey.h"
#include "services/snapshot-store/upkeep/volume_survey.h"

enum { PROGRESS_MS = 1000 };

struct scrubbing {
    struct survey survey;
    scrub_report report;
    scrub_sink *sink;
    void *user;
    int64_t next_report_ms;
};

static void scrubbing_done(struct scrubbing *scrubbing)
{
    survey_done(&scrubbing->survey);
}

static int send_report(struct scrubbing *scrubbing, scrub_report report, pd_error *err)
{
    report.chunk_count = scrubbing->survey.chunks_read;
    report.byte_count = scrubbing->survey.bytes_read;
    scrubbing->next_report_ms = pd_monotonic_ms() + PROGRESS_MS;
    return scrubbing->sink(scrubbing->user, &report, err);
}

static int report_progress(struct scrubbing *scrubbing, pd_error *err)
{
    return pd_monotonic_ms() < scrubbing->next_report_ms
               ? 0
               : send_report(scrubbing, scrubbing->report, err);
}

static int report_damage(struct scrubbing *scrubbing, struct snapshot_key key, bool of_volume,
                         const pd_error *problem, pd_error *err)
{
    Paddock__Internal__V1__ScrubChunksResponse__Damage damage =
        PADDOCK__INTERNAL__V1__SCRUB_CHUNKS_RESPONSE__DAMAGE__INIT;
    damage.tenant_id = (char *)key.tenant;
    *(of_volume ? &damage.volume_id : &damage.snapshot_id) = (char *)key.id;
    damage.problem = (char *)problem->message;
    Paddock__Internal__V1__ScrubChunksResponse__Damage *found = &damage;
    scrub_report report = scrubbing->report;
    report.damage = &found;
    report.n_damage = 1;
    return send_report(scrubbing, report, err);
}

static int scrub_snapshot(struct scrubbing *scrubbing, const struct snapshot_row *row,
                          pd_error *err)
{
    pd_error cause;
    scrubbing->report.snapshot_count++;
    if (survey_snapshot(&scrubbing->survey, row, &cause) == 0)
        return report_progress(scrubbing, err);
    pd_error problem = cause;
    snapshot_explain(scrubbing->survey.store, row->key, &cause);
    if (cause.code != PD_DATA_LOSS)
        return cause.code == PD_NOT_FOUND ? 0 : pd_fail_with(err, &cause);
    return report_damage(scrubbing, row->key, false, &problem, err);
}

static int scrub_volume(struct scrubbing *scrubbing, const struct volume *listed, pd_error *err)
{
    autovolume volume = *listed;
    struct volume_check check = {&volume};
    pd_error cause;
    scrubbing->report.volume_count++;
    int more = volume_get_keys(&volume, &cause) < 0 ? -1 : 1;
    while (more > 0 && (more = volume_check_step(&check, &cause)) >= 0) {
        scrubbing->survey.chunks_read += check.pages_read;
        scrubbing->survey.bytes_read += check.pages_read * PAGE_BYTES;
        if (report_progress(scrubbing, err) < 0)
            return -1;
    }
    if (more == 0 || cause.code == PD_NOT_FOUND)
        return 0;
    if (cause.code != PD_DATA_LOSS)
        return pd_fail_with(err, &cause);
    return report_damage(scrubbing, (struct snapshot_key){volume.scope.tenant, volume.id}, true,
                         &cause, err);
}

static int scrub_volumes(struct scrubbing *scrubbing, const char *tenant, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    size_t count;
    const struct volume *volumes = volumes_of(scrubbing->survey.store, tenant, &arena, &count, err);
    for (size_t i = 0; volumes && i < count; i++)
        if (scrub_volume(scrubbing, &volumes[i], err) < 0)
            return -1;
    return volumes ? 0 : -1;
}

int scrub(struct store *store, const char *tenant, scrub_sink *sink, void *user, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    size_t count;
    const struct snapshot_row *rows = snapshots_list(store->db, tenant, &arena, &count, err);
    if (!rows)
        return -1;
    pd_cleanup(scrubbing_done) struct scrubbing scrubbing = {
        {store, .follows_shared = true, .reads_pages = true},
        PADDOCK__INTERNAL__V1__SCRUB_CHUNKS_RESPONSE__INIT,
        sink,
        user,
    };
    for (size_t i = 0; i < count; i++)
        if (scrub_snapshot(&scrubbing, &rows[i], err) < 0)
            return -1;
    if (scrub_volumes(&scrubbing, tenant, err) < 0)
        return -1;
    /* Listing the uploads ends those that have died, whose packs would not count otherwise. */
    struct orphans orphans;
    if (!leases_of_uploads(store->leases, NULL, NULL, &arena, err) ||
        orphans_find(store, false, &orphans, err) < 0)
        return -1;
    scrubbing.report.orphan_count = orphans.count;
    return send_report(&scrubbing, scrubbing.report, err);
}
