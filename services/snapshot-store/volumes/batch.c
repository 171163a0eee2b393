#include "services/snapshot-store/volumes/batch.h"

#include <errno.h>

#include "common/base/log.h"
#include "common/base/reason.h"
#include "common/message/message.h"
#include "services/snapshot-store/volumes/folding.h"
#include "services/snapshot-store/volumes/operations.h"
#include "services/snapshot-store/volumes/staging.h"

enum { MAX_OPERATIONS = 256, MAX_LISTED = 1024, LISTED_ENTRY_BYTES = 512, MAX_RELEASED = 4096 };
#define MAX_BATCH_BYTES (3 * PD_MIB)

struct run {
    const struct volume *volume;
    const struct mount *mount;
    const FsBatch *batch;
    pd_arena *arena;
    bool has[OPERATION_TENDS_MOUNT + 1]; /* by class */
    struct write *writes;                /* one for each operation, as are the readings */
    struct reading *readings;
    bool store_full;
    pd_buffer crowded;
    FsAnswer *answer;
};

static void run_done(struct run *run)
{
    pd_buffer_done(&run->crowded);
}

static int weigh(const FsOperation *operation, uint64_t *bytes, pd_error *err)
{
    switch (operation->kind_case) {
    case FS_KIND(READ):
        *bytes += operation->read->length;
        return 0;
    case FS_KIND(WRITE):
        *bytes += operation->write->data.len;
        return 0;
    case FS_KIND(LIST):
        *bytes += (uint64_t)operation->list->limit * LISTED_ENTRY_BYTES;
        if (operation->list->limit == 0 || operation->list->limit > MAX_LISTED)
            return pd_fail(err, PD_INVALID_ARGUMENT, "list 1 to %d entries", MAX_LISTED);
        return 0;
    case FS_KIND(RELEASE):
        if (operation->release->n_inodes > MAX_RELEASED)
            return pd_fail(err, PD_INVALID_ARGUMENT, "release at most %d inodes", MAX_RELEASED);
        return 0;
    default:
        return 0;
    }
}

static int check(struct run *run, pd_error *err)
{
    const FsBatch *batch = run->batch;
    if (!batch || batch->n_operations == 0 || batch->n_operations > MAX_OPERATIONS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a batch has 1 to %d operations", MAX_OPERATIONS);
    uint64_t bytes = 0;
    for (size_t i = 0; i < batch->n_operations; i++) {
        run->has[operation_class(batch->operations[i])] = true;
        if (weigh(batch->operations[i], &bytes, err) < 0)
            return -1;
    }
    if (run->has[OPERATION_UNKNOWN])
        return pd_fail(err, PD_INVALID_ARGUMENT, "the batch has an operation of no known kind");
    if (bytes > MAX_BATCH_BYTES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a batch reads or writes at most %zu bytes",
                       MAX_BATCH_BYTES);
    if (run->has[OPERATION_READS] &&
        (run->has[OPERATION_CHANGES] || run->has[OPERATION_TENDS_MOUNT]))
        return pd_fail(err, PD_INVALID_ARGUMENT, "a batch that reads can do nothing else");
    if (run->has[OPERATION_CHANGES] && (batch->id == 0 || batch->slot >= MOUNT_SLOTS))
        return pd_fail(err, PD_INVALID_ARGUMENT, "changes need an id, and a slot below %d",
                       MOUNT_SLOTS);
    return 0;
}

static void end_with(struct run *run, size_t index, int refusal, const pd_error *cause)
{
    if (refusal == EIO)
        pd_log_warn("the volume %s is damaged: %s", run->volume->id, cause->message);
    FsResult *result = run->answer->results[index];
    paddock__internal__v1__fs_result__init(result);
    result->error = refusal;
    run->answer->n_results = index + 1;
}

static int run_operations(struct fs *fs, struct run *run, pd_error *err)
{
    const size_t count = run->batch->n_operations;
    FsAnswer *answer = run->answer =
        pd_message_new(run->arena, &paddock__internal__v1__fs_answer__descriptor);
    answer->results = pd_arena_array(run->arena, count, sizeof(void *));
    answer->n_results = count;
    uint64_t latest = 0;
    for (size_t i = 0; i < answer->n_results; i++) {
        answer->results[i] =
            pd_message_new(run->arena, &paddock__internal__v1__fs_result__descriptor);
        const struct step step = {fs,
                                  run->mount,
                                  run->batch->operations[i],
                                  &latest,
                                  &run->writes[i],
                                  &run->crowded,
                                  &run->readings[i],
                                  answer->results[i]};
        if (run->store_full && run->writes[i].data.length > 0)
            fs_set_refusal(fs, ENOSPC, err);
        else if (operation_run(&step, err) == 0)
            continue;
        if (!fs->refusal)
            return -1;
        end_with(run, i, fs->refusal, err);
    }
    return 0;
}

static int view(struct fs *fs, void *user, pd_error *err)
{
    struct run *run = user;
    return mount_check(fs, run->mount, err) < 0 ? -1 : run_operations(fs, run, err);
}

/* Returns 1 if a read met damage, which its result then says. */
static int fetch_data(struct run *run, pd_error *err)
{
    for (size_t i = 0; i < run->answer->n_results; i++) {
        FsResult *result = run->answer->results[i];
        if (result->error || run->readings[i].length == 0)
            continue;
        result->data.len = run->readings[i].length;
        result->data.data = contents_fetch(run->volume, &run->readings[i], run->arena, err);
        if (result->data.data)
            continue;
        if (err->code != PD_DATA_LOSS)
            return -1;
        end_with(run, i, EIO, err);
        return 1;
    }
    return 0;
}

static int run_reads(struct run *run, pd_error *err)
{
    int damaged = 1;
    for (int attempt = 0; attempt < 2 && damaged > 0; attempt++)
        damaged = fs_view(run->volume, view, run, run->arena, err) < 0 ? -1 : fetch_data(run, err);
    return damaged < 0 ? -1 : 0;
}

static int change(struct fs *fs, void *user, pd_error *err)
{
    struct run *run = user;
    if (mount_enter(fs, run->mount, err) < 0)
        return -1;
    if (!run->has[OPERATION_CHANGES])
        return run_operations(fs, run, err);
    if (mount_recall(fs, run->mount, run->batch, &run->answer, err) < 0)
        return -1;
    if (run->answer)
        return 0;
    if (run_operations(fs, run, err) < 0)
        return -1;
    mount_remember(fs, run->mount, run->batch, run->answer);
    return 0;
}

static int stage_and_change(struct run *run, pd_error *err)
{
    autostaging staging = {run->volume};
    if (run->mount->writable &&
        staging_add_writes(&staging, run->writes, run->batch->n_operations, run->arena, err) < 0)
        return -1;
    return staging_commit(&staging, change, run, run->arena, err);
}

static int run_changes(struct run *run, pd_error *err)
{
    for (size_t i = 0; i < run->batch->n_operations; i++) {
        const FsOperation *operation = run->batch->operations[i];
        if (operation->kind_case == FS_KIND(WRITE))
            run->writes[i] =
                (struct write){operation->write->offset,
                               {operation->write->data.data, operation->write->data.len},
                               operation->write->append};
    }
    if (stage_and_change(run, err) < 0) {
        run->store_full = pd_error_is(err, PD_REASON_STORE_FULL);
        if (!run->store_full || fs_change(run->volume, change, run, run->arena, err) < 0)
            return -1;
    }
    fold_segments(run->volume, &run->crowded);
    return 0;
}

FsAnswer *batch_run(const struct volume *volume, const struct mount *mount, const FsBatch *batch,
                    pd_arena *arena, pd_error *err)
{
    pd_cleanup(run_done) struct run run = {volume, mount, batch, arena};
    if (check(&run, err) < 0)
        return NULL;
    run.writes = pd_arena_array(arena, batch->n_operations, sizeof *run.writes);
    run.readings = pd_arena_array(arena, batch->n_operations, sizeof *run.readings);
    int result = run.has[OPERATION_READS] ? run_reads(&run, err) : run_changes(&run, err);
    return result < 0 ? NULL : run.answer;
}
