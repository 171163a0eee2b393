#include "services/snapshot-store/volumes/segments.h"

#include <errno.h>

static const char *place_of(const struct volume *volume, struct segment_key key, pd_arena *arena)
{
    return pd_arena_format(arena, "segment %s %ju %ju", volume->id, (uintmax_t)key.inode,
                           (uintmax_t)key.number);
}

int segment_next(const struct volume *volume, struct segment_key key, pd_db_rows *rows,
                 struct segment *segment, pd_arena *arena, pd_error *err)
{
    struct sealed_segment sealed = {0};
    sealed.pages.data = pd_db_next_bytes(rows, &sealed.pages.length);
    sealed.patches.data = pd_db_next_bytes(rows, &sealed.patches.length);
    if (segment_open(&volume->scope.own, place_of(volume, key, arena), &sealed, segment, arena,
                     err) < 0)
        return pd_wrap(err, "the contents of inode %ju", (uintmax_t)key.inode);
    return 0;
}

struct segment *segments_load(struct fs *fs, struct segment_key first, size_t count,
                              pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_query(fs->transaction,
                    PD_SQL("SELECT number, pages, patches FROM volume_segments"
                           " WHERE volume = $1 AND inode = $2 AND number >= $3 AND number < $4",
                           FS_VOLUME(fs), pd_db_int(first.inode), pd_db_int(first.number),
                           pd_db_int(first.number + count)),
                    arena, &rows, err) < 0)
        return NULL;
    struct segment *segments = pd_arena_array(arena, count, sizeof *segments);
    for (size_t i = 0; i < rows.count; i++) {
        const struct segment_key key = {first.inode, pd_db_next_int(&rows)};
        if (segment_next(fs->volume, key, &rows, &segments[key.number - first.number], arena, err) <
            0) {
            fs->refusal = EIO;
            return NULL;
        }
    }
    return segments;
}

bool segment_save(struct fs *fs, struct segment_key key, const struct segment *segment)
{
    pd_autoarena pd_arena arena = {0};
    const struct sealed_segment sealed =
        segment_seal(&fs->volume->scope.own, place_of(fs->volume, key, &arena), segment, &arena);
    pd_db_queue(fs->transaction,
                PD_SQL("INSERT INTO volume_segments VALUES ($1, $2, $3, $4, $5, $6)"
                       " ON CONFLICT (volume, inode, number)"
                       " DO UPDATE SET crowded = $4, pages = $5, patches = $6",
                       FS_VOLUME(fs), pd_db_int(key.inode), pd_db_int(key.number),
                       pd_db_bool(sealed.crowded),
                       pd_db_bytes(sealed.pages.data, sealed.pages.length),
                       pd_db_bytes(sealed.patches.data, sealed.patches.length)));
    return sealed.crowded;
}

void segments_delete_from(struct fs *fs, struct segment_key first)
{
    pd_db_queue(
        fs->transaction,
        PD_SQL("DELETE FROM volume_segments WHERE volume = $1 AND inode = $2 AND number >= $3",
               FS_VOLUME(fs), pd_db_int(first.inode), pd_db_int(first.number)));
}
