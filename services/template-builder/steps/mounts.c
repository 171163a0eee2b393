#include "services/template-builder/steps/mounts.h"

#include <stdlib.h>
#include <string.h>

#include "services/template-builder/steps/files.h"

struct mount {
    copying *contents;
    const char *aside;
    bool hides;             /* something is there now */
    unsigned added_parents; /* which go again if they stay empty */
};

static int compare_targets(const void *a, const void *b)
{
    return strcmp(copying_destination(((const struct mount *)a)->contents),
                  copying_destination(((const struct mount *)b)->contents));
}

int mounts_prepare(struct mounts *mounts, struct bench *bench, struct scope *scope,
                   const char *const *source_ids, struct key *key, pd_error *err)
{
    const struct step *step = scope->step;
    mounts->items = pd_arena_array(scope->arena, step->mount_count, sizeof *mounts->items);
    key_add_number(key, step->mount_count);
    for (size_t i = 0; i < step->mount_count; i++) {
        copying *contents = copying_new(bench, scope, &step->mounts[i], source_ids[i], key, err);
        if (!contents)
            return pd_wrap(err, "--mount");
        mounts->items[mounts->count++] =
            (struct mount){contents, pd_arena_format(scope->arena, "/.paddock-mount-%zu", i)};
        if (strcmp(copying_destination(contents), "/") == 0)
            return pd_fail(err, PD_INVALID_ARGUMENT, "--mount cannot have / as its target");
    }
    /* One inside another comes after it. */
    qsort(mounts->items, mounts->count, sizeof *mounts->items, compare_targets);
    return 0;
}

void mounts_done(struct mounts *mounts)
{
    for (size_t i = 0; i < mounts->count; i++)
        copying_free(mounts->items[i].contents);
}

static int enter(struct mount *mount, struct guest *guest, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const char *path = copying_destination(mount->contents);
    int found = guest_move_file(guest, path, mount->aside, err);
    mount->hides = found > 0;
    while (found == 0 && (path = path_clean(path, "..", &arena))[1])
        mount->added_parents += (found = guest_has_directory(guest, path, err)) == 0;
    return found < 0 ? -1 : copying_mount(mount->contents, guest, err);
}

static int leave(const struct mount *mount, struct guest *guest, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const char *path = copying_destination(mount->contents);
    if (guest_remove_file(guest, path, true, err) < 0)
        return -1;
    int moved = mount->hides ? guest_move_file(guest, mount->aside, path, err) : 1;
    if (moved == 0)
        return pd_fail(err, PD_FAILED_PRECONDITION, "the step removed %s", mount->aside);
    for (unsigned i = 0; i < mount->added_parents; i++)
        guest_remove_file(guest, path = path_clean(path, "..", &arena), false, NULL);
    return PD_MIN(moved, 0);
}

int mounts_enter(struct mounts *mounts, struct guest *guest, pd_error *err)
{
    for (size_t i = 0; i < mounts->count; i++)
        if (enter(&mounts->items[i], guest, err) < 0)
            return pd_wrap(err, "--mount");
    return 0;
}

int mounts_leave(struct mounts *mounts, struct guest *guest, pd_error *err)
{
    for (size_t i = mounts->count; i-- > 0;)
        if (leave(&mounts->items[i], guest, err) < 0)
            return pd_wrap(err, "--mount");
    return 0;
}
