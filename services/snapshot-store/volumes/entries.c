#include "services/snapshot-store/volumes/entries.h"

#include <errno.h>
#include <string.h>

#include "services/snapshot-store/format/record.h"

/* A name is filled up with NULs to a multiple of this, which hides its length. */
enum { NAME_STEP = 32 };

struct tag entry_tag(const struct volume *volume, struct place place)
{
    pd_autofree char *context = pd_format("entry %s %ju", volume->id, (uintmax_t)place.parent);
    return keys_tag(&volume->scope.own, context, place.name);
}

static struct span seal_place(const struct volume *volume, uint64_t parent, uint64_t inode,
                              pd_arena *arena)
{
    return span_of_text(pd_arena_format(arena, "entry %s %ju %ju", volume->id, (uintmax_t)parent,
                                        (uintmax_t)inode));
}

const char *entry_open_name(const struct volume *volume, uint64_t parent, uint64_t inode,
                            struct span sealed, pd_arena *arena, pd_error *err)
{
    struct span name;
    if (record_open(&volume->scope.own, seal_place(volume, parent, inode, arena), sealed, &name,
                    arena, err) == 0)
        return name.data;
    pd_error_prefix(err, "the name of inode %ju", (uintmax_t)inode);
    return NULL;
}

static int check_name(struct fs *fs, struct span name, pd_error *err)
{
    if (name.length > MAX_NAME_BYTES)
        return fs_refuse(fs, ENAMETOOLONG, err);
    if (name.length == 0 || memchr(name.data, '/', name.length) ||
        memchr(name.data, '\0', name.length) ||
        (name.length <= 2 && memcmp(name.data, "..", name.length) == 0))
        return fs_refuse(fs, EINVAL, err);
    return 0;
}

#define SELECT_ENTRIES                                                                             \
    "SELECT e.position, e.name, " INODE_COLUMNS " FROM volume_entries e, LATERAL"                  \
    " (SELECT * FROM volume_inodes WHERE volume = e.volume AND inode = e.inode LIMIT 1) i"

static int next_entry(struct fs *fs, uint64_t parent, pd_db_rows *rows, struct entry *entry,
                      pd_error *err)
{
    struct span sealed;
    entry->position = pd_db_next_int(rows);
    sealed.data = pd_db_next_bytes(rows, &sealed.length);
    entry->inode = inode_next(rows);
    entry->name = entry_open_name(fs->volume, parent, entry->inode.number, sealed, fs->arena, err);
    if (entry->name)
        return 0;
    fs->refusal = EIO;
    return -1;
}

int entry_find(struct fs *fs, struct place place, struct inode *inode, pd_error *err)
{
    if (check_name(fs, place.name, err) < 0)
        return -1;
    const struct tag tag = entry_tag(fs->volume, place);
    pd_db_rows rows;
    if (fs_query(fs, PD_SQL(SELECT_ENTRIES " WHERE e.tag = $1", pd_db_bytes(&tag, sizeof tag)),
                 &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return 0;
    struct entry entry;
    if (next_entry(fs, place.parent, &rows, &entry, err) < 0)
        return -1;
    *inode = entry.inode;
    return 1;
}

struct entry *entries_list(struct fs *fs, uint64_t parent, uint64_t after, size_t limit,
                           size_t *count, pd_error *err)
{
    pd_db_rows rows;
    if (fs_query(fs,
                 PD_SQL(SELECT_ENTRIES " WHERE e.volume = $1 AND e.parent = $2"
                                       " AND e.position > $3 ORDER BY e.position LIMIT $4",
                        FS_VOLUME(fs), pd_db_int(parent), pd_db_int(PD_MIN(after, INT64_MAX)),
                        pd_db_int(limit)),
                 &rows, err) < 0)
        return NULL;
    *count = rows.count;
    struct entry *entries = pd_arena_array(fs->arena, rows.count, sizeof *entries);
    for (size_t i = 0; i < rows.count; i++)
        if (next_entry(fs, parent, &rows, &entries[i], err) < 0)
            return NULL;
    return entries;
}

int entries_exist(struct fs *fs, uint64_t parent, pd_error *err)
{
    pd_db_rows rows;
    if (fs_query(fs,
                 PD_SQL("SELECT FROM volume_entries WHERE volume = $1 AND parent = $2 LIMIT 1",
                        FS_VOLUME(fs), pd_db_int(parent)),
                 &rows, err) < 0)
        return -1;
    return rows.count > 0;
}

void entry_put(struct fs *fs, struct place place, uint64_t inode)
{
    pd_assert(place.name.length <= MAX_NAME_BYTES);
    char padded[MAX_NAME_BYTES + 1] = {0};
    memcpy(padded, place.name.data, place.name.length);
    const size_t length = (place.name.length + NAME_STEP - 1) / NAME_STEP * NAME_STEP;
    const struct span sealed =
        record_seal(&fs->volume->scope.own, seal_place(fs->volume, place.parent, inode, fs->arena),
                    (struct span){padded, length}, fs->arena);
    const struct tag tag = entry_tag(fs->volume, place);
    const uint64_t position = fs->usage.next_number++;
    pd_db_queue(fs->transaction, PD_SQL("INSERT INTO volume_entries VALUES ($1, $2, $3, $4, $5, $6)"
                                        " ON CONFLICT (tag) DO UPDATE SET inode = $4, name = $6",
                                        FS_VOLUME(fs), pd_db_int(place.parent), pd_db_int(position),
                                        pd_db_int(inode), pd_db_bytes(&tag, sizeof tag),
                                        pd_db_bytes(sealed.data, sealed.length)));
}

void entry_delete(struct fs *fs, struct place place)
{
    const struct tag tag = entry_tag(fs->volume, place);
    pd_db_queue(fs->transaction,
                PD_SQL("DELETE FROM volume_entries WHERE tag = $1", pd_db_bytes(&tag, sizeof tag)));
}
