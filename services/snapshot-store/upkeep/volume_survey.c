#include "services/snapshot-store/upkeep/volume_survey.h"

#include <string.h>

#include "common/base/reason.h"
#include "services/snapshot-store/volumes/contents.h"
#include "services/snapshot-store/volumes/entries.h"

enum { MARKED_SEGMENTS = 2048, CHECKED_NAMES = 1024, CHECKED_SEGMENTS = 64 };

#define SEGMENTS_AFTER                                                                             \
    " FROM volume_segments WHERE volume = $1 AND (inode, number) > ($2, $3)"                       \
    " ORDER BY inode, number LIMIT $4"

struct volume *volumes_of(struct store *store, const char *tenant, pd_arena *arena, size_t *count,
                          pd_error *err)
{
    return volumes_select(store,
                          PD_SQL("SELECT " VOLUME_COLUMNS " FROM volumes v WHERE name IS NOT NULL"
                                 " AND ($1 IS NULL OR tenant = $1) ORDER BY tenant, number",
                                 pd_db_text(tenant)),
                          arena, count, err);
}

struct page_of_rows {
    pd_db_statement statement;
    pd_db_rows *rows;
};

static int select_rows(struct fs *fs, void *user, pd_error *err)
{
    const struct page_of_rows *page = user;
    return fs_query(fs, page->statement, page->rows, err);
}

/* `sql` takes the volume, the two parts of the last key, and the limit. */
static int next_rows(const struct volume *volume, const char *sql, const uint64_t after[2],
                     size_t limit, pd_arena *arena, pd_db_rows *rows, pd_error *err)
{
    struct page_of_rows page = {PD_SQL(sql, pd_db_int(volume->number), pd_db_int(after[0]),
                                       pd_db_int(after[1]), pd_db_int(limit)),
                                rows};
    if (store_check_running(volume->scope.store, err) < 0)
        return -1;
    return fs_view(volume, select_rows, &page, arena, err);
}

static void next_key(pd_db_rows *rows, uint64_t key[2])
{
    key[0] = pd_db_next_int(rows);
    key[1] = pd_db_next_int(rows);
}

static void mark_pages(pd_db_rows *rows, struct name_set *marks)
{
    size_t length;
    const struct name *names = pd_db_next_bytes(rows, &length);
    for (size_t i = 0; i < length / sizeof *names; i++)
        if (!name_is_zero(&names[i]))
            name_set_add(marks, &names[i]);
}

static int mark_volume(const struct volume *volume, struct name_set *marks, pd_error *err)
{
    uint64_t after[2] = {0};
    for (pd_db_rows rows = {MARKED_SEGMENTS}; rows.count == MARKED_SEGMENTS;) {
        pd_autoarena pd_arena arena = {0};
        if (next_rows(volume, "SELECT inode, number, pages" SEGMENTS_AFTER, after, MARKED_SEGMENTS,
                      &arena, &rows, err) < 0)
            return pd_error_is(err, PD_REASON_VOLUME_NOT_FOUND) ? 0 : -1;
        for (size_t i = 0; i < rows.count; i++) {
            next_key(&rows, after);
            mark_pages(&rows, marks);
        }
    }
    return 0;
}

int volumes_mark(struct store *store, const char *tenant, struct name_set *marks, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    size_t count;
    const struct volume *volumes = volumes_of(store, tenant, &arena, &count, err);
    for (size_t i = 0; volumes && i < count; i++)
        if (mark_volume(&volumes[i], marks, err) < 0)
            return -1;
    return volumes ? 0 : -1;
}

static int check_name(const struct volume *volume, uint64_t parent, pd_db_rows *rows,
                      pd_arena *arena, pd_error *err)
{
    const uint64_t inode = pd_db_next_int(rows);
    struct span stored_tag;
    struct span sealed;
    stored_tag.data = pd_db_next_bytes(rows, &stored_tag.length);
    sealed.data = pd_db_next_bytes(rows, &sealed.length);
    const char *name = entry_open_name(volume, parent, inode, sealed, arena, err);
    if (!name)
        return -1;
    const struct tag tag = entry_tag(volume, (struct place){parent, span_of_text(name)});
    if (stored_tag.length != sizeof tag || memcmp(stored_tag.data, &tag, sizeof tag) != 0)
        return pd_fail_reason(err, PD_DATA_LOSS, PD_REASON_VOLUME_DAMAGED,
                              "the name of inode %ju does not match its hash", (uintmax_t)inode);
    return 0;
}

static int check_names(struct volume_check *check, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (next_rows(check->volume,
                  "SELECT parent, position, inode, tag, name FROM volume_entries WHERE volume = $1"
                  " AND (parent, position) > ($2, $3) ORDER BY parent, position LIMIT $4",
                  check->after, CHECKED_NAMES, &arena, &rows, err) < 0)
        return -1;
    for (size_t i = 0; i < rows.count; i++) {
        next_key(&rows, check->after);
        if (check_name(check->volume, check->after[0], &rows, &arena, err) < 0)
            return -1;
    }
    if (rows.count < CHECKED_NAMES)
        *check = (struct volume_check){check->volume, .names_done = true};
    return 1;
}

static int check_segment(struct volume_check *check, pd_db_rows *rows, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    next_key(rows, check->after);
    const struct segment_key key = {check->after[0], check->after[1]};
    struct segment segment;
    if (segment_next(check->volume, key, rows, &segment, &arena, err) < 0)
        return -1;
    size_t end = 0;
    for (size_t page = 0; page < SEGMENT_PAGES; page++) {
        if (!name_is_zero(&segment.pages[page])) {
            end = (page + 1) * PAGE_BYTES;
            check->pages_read++;
        }
    }
    if (!contents_fetch(check->volume, &(struct reading){&segment, 0, end}, &arena, err))
        return pd_wrap(err, "the contents of inode %ju", (uintmax_t)key.inode);
    return 0;
}

static int check_segments(struct volume_check *check, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (next_rows(check->volume, "SELECT inode, number, pages, patches" SEGMENTS_AFTER,
                  check->after, CHECKED_SEGMENTS, &arena, &rows, err) < 0)
        return -1;
    for (size_t i = 0; i < rows.count; i++)
        if (check_segment(check, &rows, err) < 0)
            return -1;
    return rows.count == CHECKED_SEGMENTS;
}

int volume_check_step(struct volume_check *check, pd_error *err)
{
    check->pages_read = 0;
    if (!check->names_done)
        return check_names(check, err);
    const struct volume_check before = *check;
    int more = check_segments(check, err);
    if (more >= 0 || err->code != PD_DATA_LOSS)
        return more;
    /* The file may have been overwritten and collected just now. */
    *check = before;
    return check_segments(check, err);
}
