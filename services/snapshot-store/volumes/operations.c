#include "services/snapshot-store/volumes/operations.h"

#include <errno.h>

#include "common/message/message.h"
#include "services/snapshot-store/volumes/tree.h"

static FsAttributes *attributes_of(const struct inode *inode, pd_arena *arena)
{
    FsAttributes *out = pd_message_new(arena, &paddock__internal__v1__fs_attributes__descriptor);
    out->inode = inode->number;
    out->mode = inode->mode;
    out->uid = inode->uid;
    out->gid = inode->gid;
    out->link_count = inode->links;
    out->size = inode->size;
    out->access_time_ns = inode->access_ns;
    out->modify_time_ns = inode->modify_ns;
    out->change_time_ns = inode->change_ns;
    out->version = inode->version;
    out->parent = inode->parent;
    return out;
}

static uint64_t number_of(const struct step *step, uint64_t given)
{
    return given ? given : *step->latest;
}

static struct place place_of(const struct step *step, uint64_t parent, ProtobufCBinaryData name)
{
    return (struct place){number_of(step, parent), {name.data, name.len}};
}

static const char *holder_of(const struct step *step, bool hold)
{
    return hold ? step->mount->sandbox : NULL;
}

static void note_hold(const struct step *step, const struct inode *inode)
{
    step->result->held_inode = inode->holder ? inode->number : 0;
}

/* Each of these fills `inode` if its result has attributes. */

static int run_lookup(const struct step *step, struct inode *inode, pd_error *err)
{
    const Paddock__Internal__V1__FsOperation__Lookup *lookup = step->operation->lookup;
    return tree_lookup(step->fs, place_of(step, lookup->parent, lookup->name), inode, err);
}

static int run_stat(const struct step *step, struct inode *inode, pd_error *err)
{
    return inode_load(step->fs, number_of(step, step->operation->stat->inode), inode, err);
}

static int run_list(const struct step *step, struct inode *inode, pd_error *err)
{
    const Paddock__Internal__V1__FsOperation__List *list = step->operation->list;
    pd_arena *arena = step->fs->arena;
    if (tree_load_directory(step->fs, number_of(step, list->inode), inode, err) < 0)
        return -1;
    size_t count;
    const struct entry *entries =
        entries_list(step->fs, inode->number, list->after, list->limit, &count, err);
    if (!entries)
        return -1;
    step->result->n_entries = count;
    step->result->entries = pd_arena_array(arena, count, sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        Paddock__Internal__V1__FsEntry *out = step->result->entries[i] =
            pd_message_new(arena, &paddock__internal__v1__fs_entry__descriptor);
        out->name = pd_bytes_of(entries[i].name);
        out->position = entries[i].position;
        out->attributes = attributes_of(&entries[i].inode, arena);
    }
    return 0;
}

static int run_read(const struct step *step, struct inode *inode, pd_error *err)
{
    const Paddock__Internal__V1__FsOperation__Read *read = step->operation->read;
    if (inode_load(step->fs, number_of(step, read->inode), inode, err) < 0)
        return -1;
    return contents_plan(step->fs, inode, read->offset, read->length, step->reading, err);
}

static int run_usage(const struct step *step, struct inode *inode, pd_error *err)
{
    (void)inode, (void)err;
    const struct fs *fs = step->fs;
    Paddock__Internal__V1__FsUsage *usage = step->result->usage =
        pd_message_new(fs->arena, &paddock__internal__v1__fs_usage__descriptor);
    usage->used_bytes = fs->usage.used_bytes;
    usage->size_limit_bytes = fs->usage.size_limit;
    usage->file_count = fs->usage.file_count;
    usage->file_limit = fs->volume->scope.store->volume_limits.max_files;
    return 0;
}

static int run_make(const struct step *step, struct inode *inode, pd_error *err)
{
    const Paddock__Internal__V1__FsOperation__Make *make = step->operation->make;
    const struct making making = {
        make->mode, make->uid, make->gid, {make->target.data, make->target.len}};
    return tree_make(step->fs, place_of(step, make->parent, make->name), &making, inode, err);
}

static int run_link(const struct step *step, struct inode *inode, pd_error *err)
{
    const Paddock__Internal__V1__FsOperation__Link *link = step->operation->link;
    if (inode_load(step->fs, number_of(step, link->inode), inode, err) < 0)
        return -1;
    if (inode->links == 0)
        return fs_refuse(step->fs, ENOENT, err);
    return tree_link(step->fs, place_of(step, link->parent, link->name), inode, err);
}

static int run_remove(const struct step *step, struct inode *inode, pd_error *err)
{
    const Paddock__Internal__V1__FsOperation__Remove *remove = step->operation->remove;
    if (tree_remove(step->fs, place_of(step, remove->parent, remove->name),
                    remove->directory ? REMOVE_EMPTY_DIRECTORY : REMOVE_FILE,
                    holder_of(step, remove->hold), inode, err) < 0)
        return -1;
    note_hold(step, inode);
    return 0;
}

static int run_rename(const struct step *step, struct inode *inode, pd_error *err)
{
    const Paddock__Internal__V1__FsOperation__Rename *rename = step->operation->rename;
    const struct renaming renaming = {place_of(step, rename->parent, rename->name),
                                      place_of(step, rename->new_parent, rename->new_name),
                                      rename->no_replace, rename->exchange,
                                      holder_of(step, rename->hold)};
    struct renamed renamed;
    if (tree_rename(step->fs, &renaming, &renamed, err) < 0)
        return -1;
    *inode = renamed.moved;
    note_hold(step, &renamed.replaced);
    return 0;
}

static void set_fields(struct inode *inode,
                       const Paddock__Internal__V1__FsOperation__Change *change)
{
    const uint32_t fields = change->fields;
    inode_mark_changed(inode);
    if (fields & FS_FIELD(MODE))
        inode->mode = (inode->mode & ~PERMISSION_BITS) | (change->mode & PERMISSION_BITS);
    if (fields & FS_FIELD(UID))
        inode->uid = change->uid;
    if (fields & FS_FIELD(GID))
        inode->gid = change->gid;
    if (fields & FS_FIELD(ACCESS_TIME))
        inode->access_ns = change->access_time_ns;
    if (fields & FS_FIELD(MODIFY_TIME))
        inode->modify_ns = change->modify_time_ns;
    if (fields & FS_FIELD(ACCESS_TIME_NOW))
        inode->access_ns = inode->change_ns;
    if (fields & FS_FIELD(MODIFY_TIME_NOW))
        inode->modify_ns = inode->change_ns;
}

static int run_change(const struct step *step, struct inode *inode, pd_error *err)
{
    const Paddock__Internal__V1__FsOperation__Change *change = step->operation->change;
    if (inode_load_live(step->fs, number_of(step, change->inode), inode, err) < 0 ||
        (change->fields & FS_FIELD(SIZE) &&
         contents_resize(step->fs, inode, change->size, err) < 0))
        return -1;
    set_fields(inode, change);
    inode_save(step->fs, inode);
    return 0;
}

static int run_write(const struct step *step, struct inode *inode, pd_error *err)
{
    if (inode_load_live(step->fs, number_of(step, step->operation->write->inode), inode, err) < 0 ||
        contents_write(step->fs, inode, step->write, step->crowded, err) < 0)
        return -1;
    inode_save(step->fs, inode);
    return 0;
}

static int run_release(const struct step *step, struct inode *inode, pd_error *err)
{
    (void)inode;
    const Paddock__Internal__V1__FsOperation__Release *release = step->operation->release;
    if (release->n_inodes == 0)
        return 0;
    return inodes_release(step->fs, step->mount->sandbox, release->inodes, release->n_inodes, err);
}

static int run_attach(const struct step *step, struct inode *inode, pd_error *err)
{
    if (step->operation->attach->fresh &&
        inodes_release(step->fs, step->mount->sandbox, NULL, 0, err) < 0)
        return -1;
    return inode_load(step->fs, ROOT_INODE, inode, err);
}

static const struct {
    enum operation_class class;
    int (*run)(const struct step *step, struct inode *inode, pd_error *err);
} kinds[] = {
    [FS_KIND(LOOKUP)] = {OPERATION_READS, run_lookup},
    [FS_KIND(STAT)] = {OPERATION_READS, run_stat},
    [FS_KIND(LIST)] = {OPERATION_READS, run_list},
    [FS_KIND(READ)] = {OPERATION_READS, run_read},
    [FS_KIND(USAGE)] = {OPERATION_READS, run_usage},
    [FS_KIND(MAKE)] = {OPERATION_CHANGES, run_make},
    [FS_KIND(LINK)] = {OPERATION_CHANGES, run_link},
    [FS_KIND(REMOVE)] = {OPERATION_CHANGES, run_remove},
    [FS_KIND(RENAME)] = {OPERATION_CHANGES, run_rename},
    [FS_KIND(CHANGE)] = {OPERATION_CHANGES, run_change},
    [FS_KIND(WRITE)] = {OPERATION_CHANGES, run_write},
    [FS_KIND(RELEASE)] = {OPERATION_TENDS_MOUNT, run_release},
    [FS_KIND(ATTACH)] = {OPERATION_TENDS_MOUNT, run_attach},
};

enum operation_class operation_class(const FsOperation *operation)
{
    const size_t kind = operation->kind_case;
    return kind < PD_COUNT(kinds) ? kinds[kind].class : OPERATION_UNKNOWN;
}

int operation_run(const struct step *step, pd_error *err)
{
    if (operation_class(step->operation) == OPERATION_CHANGES && !step->mount->writable)
        return fs_refuse(step->fs, EROFS, err);
    struct inode inode = {0};
    if (kinds[step->operation->kind_case].run(step, &inode, err) < 0)
        return -1;
    if (inode.number) {
        step->result->attributes = attributes_of(&inode, step->fs->arena);
        *step->latest = inode.number;
    }
    return 0;
}
