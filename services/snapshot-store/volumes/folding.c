#include "services/snapshot-store/volumes/folding.h"

#include <string.h>

#include "common/base/log.h"
#include "common/base/reason.h"
#include "services/snapshot-store/volumes/staging.h"

enum { ROUND_SEGMENTS = 16 };

struct fold {
    struct segment_key key;
    const struct segment *before; /* NULL if it is left out */
    struct segment after;
};

struct round {
    struct fold folds[ROUND_SEGMENTS];
    size_t count;
};

static bool same_segment(const struct segment *a, const struct segment *b)
{
    if (memcmp(a->pages, b->pages, sizeof a->pages) != 0 || a->patch_count != b->patch_count)
        return false;
    for (size_t i = 0; i < a->patch_count; i++) {
        const struct patch *x = &a->patches[i];
        const struct patch *y = &b->patches[i];
        if (x->offset != y->offset || x->bytes.length != y->bytes.length ||
            memcmp(x->bytes.data, y->bytes.data, x->bytes.length) != 0)
            return false;
    }
    return true;
}

static int load(struct fs *fs, void *user, pd_error *err)
{
    struct round *round = user;
    for (struct fold *fold = round->folds; fold < round->folds + round->count; fold++) {
        fs->refusal = 0;
        fold->before = segments_load(fs, fold->key, 1, fs->arena, err);
        if (!fold->before && !fs->refusal)
            return -1;
        if (fold->before && fold->before->patch_count == 0)
            fold->before = NULL;
    }
    return 0;
}

/* Reads the patched pages alone, and stages them. */
static int rebuild(struct staging *staging, struct fold *fold, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    size_t covered[SEGMENT_PAGES];
    segment_measure_patches(fold->before, covered);
    struct segment patched = *fold->before;
    for (size_t page = 0; page < SEGMENT_PAGES; page++)
        if (covered[page] == 0)
            patched.pages[page] = (struct name){0};
    const uint8_t *data =
        contents_fetch(staging->volume, &(struct reading){&patched, 0, SEGMENT_BYTES}, &arena, err);
    if (!data || staging_add(staging, data, SEGMENT_PAGES, fold->after.pages, err) < 0)
        return -1;
    for (size_t page = 0; page < SEGMENT_PAGES; page++)
        if (covered[page] == 0)
            fold->after.pages[page] = fold->before->pages[page];
    return 0;
}

static int replace(struct fs *fs, void *user, pd_error *err)
{
    const struct round *round = user;
    for (const struct fold *fold = round->folds; fold < round->folds + round->count; fold++) {
        if (!fold->before)
            continue;
        /* The sweep removes expired files without the volume's turn. */
        pd_db_queue(fs->transaction,
                    PD_SQL("SELECT FROM volume_segments"
                           " WHERE volume = $1 AND inode = $2 AND number = $3 FOR UPDATE",
                           FS_VOLUME(fs), pd_db_int(fold->key.inode), pd_db_int(fold->key.number)));
        const struct segment *now = segments_load(fs, fold->key, 1, fs->arena, err);
        if (!now)
            return -1;
        if (same_segment(now, fold->before))
            segment_save(fs, fold->key, &fold->after);
    }
    return 0;
}

/* A segment with a damaged page stays as it is, and does not hold up the others. */
static int run_round(const struct volume *volume, struct round *round, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    autostaging staging = {volume};
    if (fs_view(volume, load, round, &arena, err) < 0)
        return -1;
    for (struct fold *fold = round->folds; fold < round->folds + round->count; fold++) {
        if (!fold->before || rebuild(&staging, fold, err) == 0)
            continue;
        if (err->code != PD_DATA_LOSS)
            return -1;
        fold->before = NULL;
    }
    return staging.packer ? staging_commit(&staging, replace, round, &arena, err) : 0;
}

static void enlist(struct round *round, struct segment_key key)
{
    for (size_t i = 0; i < round->count; i++)
        if (memcmp(&round->folds[i].key, &key, sizeof key) == 0)
            return;
    round->folds[round->count++].key = key;
}

void fold_segments(const struct volume *volume, const pd_buffer *crowded)
{
    for (size_t at = 0; at < crowded->length;) {
        pd_autofree struct round *round = pd_new(struct round);
        for (struct segment_key key; at < crowded->length && round->count < ROUND_SEGMENTS;
             at += sizeof key) {
            memcpy(&key, crowded->data + at, sizeof key);
            enlist(round, key);
        }
        pd_error err;
        if (store_check_running(volume->scope.store, &err) == 0 &&
            run_round(volume, round, &err) == 0)
            continue;
        if (!pd_error_is(&err, PD_REASON_VOLUME_NOT_FOUND))
            pd_log_warn("writes to the volume %s stay in Postgres for now: %s", volume->id,
                        err.message);
        return;
    }
}
