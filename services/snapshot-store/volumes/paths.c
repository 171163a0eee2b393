#include "services/snapshot-store/volumes/paths.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "common/message/message.h"
#include "services/snapshot-store/volumes/contents.h"

/* Steps include those within links' targets. */
enum { MAX_LINKS = 40, MAX_STEPS = 4096 };

static bool is_dots(struct span part, size_t count)
{
    return part.length == count && memcmp(part.data, "..", count) == 0;
}

/* Takes the next part off `rest`, and the slashes around it. */
static struct span next_part(const char **rest)
{
    const char *start = *rest + strspn(*rest, "/");
    const size_t length = strcspn(start, "/");
    *rest = start + length + strspn(start + length, "/");
    return (struct span){start, length};
}

static int clean(const char *rest, const char *field, pd_buffer *out, pd_error *err)
{
    for (struct span part; (part = next_part(&rest)).length > 0;) {
        if (part.length > MAX_NAME_BYTES)
            return pd_fail(err, PD_INVALID_ARGUMENT, "a name in %s has over %d bytes", field,
                           MAX_NAME_BYTES);
        const char *last = strrchr(pd_buffer_text(out), '/');
        if (is_dots(part, 2) && !last)
            return pd_fail(err, PD_INVALID_ARGUMENT, "%s leads out of the volume", field);
        if (is_dots(part, 2))
            pd_buffer_truncate(out, out->length - strlen(last));
        else if (!is_dots(part, 1))
            pd_buffer_printf(out, "/%.*s", (int)part.length, (const char *)part.data);
    }
    return 0;
}

const char *path_clean(ProtobufCBinaryData given, const char *field, pd_arena *arena, pd_error *err)
{
    if (given.len == 0 || given.len >= MAX_PATH_BYTES) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "%s must have 1 to %d bytes; the root is /",
                     field, MAX_PATH_BYTES - 1);
        return NULL;
    }
    pd_autobuffer pd_buffer out = {0};
    char *text;
    if (pd_bytes_to_text(given, field, arena, &text, err) < 0 || clean(text, field, &out, err) < 0)
        return NULL;
    return out.length ? pd_arena_copy(arena, out.data, out.length) : "/";
}

struct making making_in(const struct inode *directory, uint32_t mode,
                        const VolumeFileMetadata *metadata)
{
    return (struct making){mode, metadata && metadata->uid ? metadata->uid->value : directory->uid,
                           metadata && metadata->gid ? metadata->gid->value : directory->gid};
}

struct walker {
    struct fs *fs;
    struct walk walk;
    const char *rest;
    unsigned links;
    struct destination *at;
};

static int go_to(struct walker *walker, uint64_t directory, pd_error *err)
{
    struct destination *at = walker->at;
    *at = (struct destination){.exists = true};
    if (tree_load_directory(walker->fs, directory, &at->inode, err) < 0)
        return -1;
    at->directory = at->inode;
    return 0;
}

static int follow(struct walker *walker, pd_error *err)
{
    if (++walker->links > MAX_LINKS)
        return fs_refuse(walker->fs, ELOOP, err);
    const char *target = contents_target(walker->fs, &walker->at->inode, err);
    if (!target)
        return -1;
    walker->rest = pd_arena_format(walker->fs->arena, "%s/%s", target, walker->rest);
    walker->rest += strspn(walker->rest, "/");
    return go_to(walker, target[0] == '/' ? ROOT_INODE : walker->at->directory.number, err);
}

/* Makes sure that it is at a directory. */
static int enter(struct walker *walker, pd_error *err)
{
    struct destination *at = walker->at;
    if (at->exists)
        return S_ISDIR(at->inode.mode) ? 0 : fs_refuse(walker->fs, ENOTDIR, err);
    if (!walker->walk.makes_parents)
        return fs_refuse(walker->fs, ENOENT, err);
    const struct making making = making_in(&at->directory, S_IFDIR | 0755, walker->walk.owner);
    return tree_make(walker->fs, at->place, &making, &at->inode, err);
}

static int take_step(struct walker *walker, pd_error *err)
{
    struct destination *at = walker->at;
    const struct span part = next_part(&walker->rest);
    if (enter(walker, err) < 0)
        return -1;
    if (is_dots(part, 1) || is_dots(part, 2))
        return go_to(walker, part.length == 1 ? at->inode.number : at->inode.parent, err);
    at->directory = at->inode;
    at->place = (struct place){at->directory.number, part};
    const int found = entry_find(walker->fs, at->place, &at->inode, err);
    if (found < 0)
        return -1;
    at->exists = found > 0;
    if (at->exists && S_ISLNK(at->inode.mode) && (*walker->rest || walker->walk.follows_last))
        return follow(walker, err);
    return 0;
}

int path_walk(struct fs *fs, const char *path, struct walk walk, struct destination *destination,
              pd_error *err)
{
    struct walker walker = {fs, walk, path + strspn(path, "/"), 0, destination};
    if (go_to(&walker, ROOT_INODE, err) < 0)
        return -1;
    for (unsigned steps = 0; *walker.rest; steps++) {
        if (steps == MAX_STEPS)
            return fs_refuse(fs, ELOOP, err);
        if (take_step(&walker, err) < 0)
            return -1;
    }
    return 0;
}

int path_find(struct fs *fs, const char *path, bool follows_last, struct inode *inode,
              pd_error *err)
{
    struct destination at;
    if (path_walk(fs, path, (struct walk){follows_last}, &at, err) < 0)
        return fs->refusal == ENOTDIR ? fs_refuse(fs, ENOENT, err) : -1;
    *inode = at.inode;
    return at.exists ? 0 : fs_refuse(fs, ENOENT, err);
}
