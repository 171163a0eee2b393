#include "services/snapshot-store/volumes/staging.h"

#include "services/snapshot-store/catalog/index.h"

void staging_done(struct staging *staging)
{
    packer_free(pd_take(staging->packer));
    lease_release(&staging->lease);
}

static int do_nothing(struct fs *fs, void *user, pd_error *err)
{
    (void)fs, (void)user, (void)err;
    return 0;
}

/* An erasure waits for the leases that it finds. A later one finds the volume gone. */
static int begin(struct staging *staging, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const struct scope *scope = &staging->volume->scope;
    if (lease_for_upload(scope->store->leases, scope->tenant, &staging->lease, err) < 0 ||
        fs_view(staging->volume, do_nothing, NULL, &arena, err) < 0)
        return -1;
    staging->packer = packer_new(scope, &staging->lease);
    return 0;
}

int staging_add(struct staging *staging, const uint8_t *data, size_t count, struct name *names,
                pd_error *err)
{
    const struct scope *scope = &staging->volume->scope;
    if (!staging->packer && begin(staging, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        names[i] = (struct name){0};
        if (!page_is_blank(data + i * PAGE_BYTES)) {
            const struct digest digest = digest_of(data + i * PAGE_BYTES, PAGE_BYTES);
            names[i] = keys_name(&scope->own, &digest);
        }
    }
    pd_autoarena pd_arena arena = {0};
    const struct location *known = index_locate(scope->store->db, names, count, &arena, err);
    if (!known)
        return -1;
    for (size_t i = 0; i < count; i++) {
        const struct chunk chunk = {names[i], {data + i * PAGE_BYTES, PAGE_BYTES}};
        if (!name_is_zero(&names[i]) && !known[i].reusable &&
            packer_add(staging->packer, &chunk, err) < 0)
            return -1;
    }
    return 0;
}

int staging_add_writes(struct staging *staging, struct write *writes, size_t count, pd_arena *arena,
                       pd_error *err)
{
    size_t pages = 0;
    for (size_t i = 0; i < count; i++)
        pages += write_whole_pages(&writes[i]).count;
    for (size_t i = 0; i < count && pages * PAGE_BYTES > PATCH_BUDGET; i++) {
        const struct whole_pages whole = write_whole_pages(&writes[i]);
        if (whole.count == 0)
            continue;
        struct name *names = pd_arena_array(arena, whole.count, sizeof *names);
        writes[i].names = names;
        if (staging_add(staging, (const uint8_t *)writes[i].data.data + whole.skipped, whole.count,
                        names, err) < 0)
            return -1;
    }
    return 0;
}

struct guarded {
    const struct lease *lease;
    fs_work *work;
    void *user;
};

static int run_guarded(struct fs *fs, void *user, pd_error *err)
{
    const struct guarded *job = user;
    if (lease_check(job->lease, fs->transaction, err) < 0 || job->work(fs, job->user, err) < 0)
        return -1;
    lease_queue_end(job->lease, fs->transaction);
    return 0;
}

int staging_commit(struct staging *staging, fs_work *work, void *user, pd_arena *arena,
                   pd_error *err)
{
    if (!staging->packer)
        return fs_change(staging->volume, work, user, arena, err);
    if (packer_finish(staging->packer, err) < 0 ||
        fs_change(staging->volume, run_guarded, &(struct guarded){&staging->lease, work, user},
                  arena, err) < 0)
        return -1;
    staging->lease.ended = true;
    return 0;
}
