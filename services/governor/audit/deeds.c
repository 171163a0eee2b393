#include "services/governor/audit/deeds.h"

#include "common/base/map.h"
#include "common/db/array.h"
#include "common/message/message.h"
#include "services/governor/audit/batch.h"

enum { STEP = 200 };

struct storing {
    const char *sender, *batch_id;
    audit_note *const *notes;
    size_t count;
    int64_t now_us;
};

static const char *name_of(const audit_note *note, pd_arena *arena)
{
    return pd_arena_format(arena, "%s %s", note->tenant_id, note->deed_id);
}

static void queue_keeping(pd_db_transaction *transaction, const audit_note *note, int64_t now_us)
{
    pd_autobuffer pd_buffer event = {0};
    pd_message_encode(&note->event->base, &event);
    pd_db_queue(transaction,
                PD_SQL("INSERT INTO audit_deeds VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
                       pd_db_text(note->tenant_id), pd_db_text(note->deed_id), pd_db_time(now_us),
                       pd_db_bytes(event.data, event.length)));
}

/* Most deeds have both their notes in one batch, and never touch the table. */
static void queue_deeds(pd_db_transaction *transaction, const struct storing *work, pd_arena *arena)
{
    char **tenant_ids = pd_arena_array(arena, work->count, sizeof(char *));
    char **deed_ids = pd_arena_array(arena, work->count, sizeof(char *));
    size_t ended_count = 0;
    pd_map ended = {0};
    for (size_t i = work->count; i-- > 0;) {
        audit_note *note = work->notes[i];
        if (note->provisional && !pd_map_get(&ended, name_of(note, arena))) {
            queue_keeping(transaction, note, work->now_us);
        } else if (!note->provisional && *note->deed_id) {
            pd_map_put(&ended, name_of(note, arena), note);
            tenant_ids[ended_count] = note->tenant_id;
            deed_ids[ended_count++] = note->deed_id;
        }
    }
    pd_map_done(&ended, NULL);
    if (ended_count > 0)
        pd_db_queue(transaction, PD_SQL("DELETE FROM audit_deeds WHERE (tenant_id, deed_id) IN"
                                        " (SELECT * FROM unnest($1, $2))",
                                        pd_db_texts(tenant_ids, ended_count, arena),
                                        pd_db_texts(deed_ids, ended_count, arena)));
}

static int store(pd_db_transaction *transaction, void *user, pd_error *err)
{
    const struct storing *work = user;
    bool is_new;
    if (batch_claim(transaction, work->sender, work->batch_id, work->now_us, &is_new, err) < 0)
        return -1;
    if (!is_new)
        return 0;
    pd_autoarena pd_arena arena = {0};
    queue_deeds(transaction, work, &arena);
    struct audit_entry *entries = pd_arena_array(&arena, work->count, sizeof *entries);
    size_t count = 0;
    for (size_t i = 0; i < work->count; i++)
        if (!work->notes[i]->provisional)
            entries[count++] =
                (struct audit_entry){work->notes[i]->tenant_id, work->notes[i]->event};
    return audit_append_all(transaction, entries, count, work->now_us, err);
}

int deeds_store(pd_db *db, const char *sender, const char *batch_id, audit_note *const *notes,
                size_t count, int64_t now_us, pd_error *err)
{
    if (count == 0)
        return 0;
    return pd_db_transact(db, store, &(struct storing){sender, batch_id, notes, count, now_us},
                          err);
}

struct overdue {
    int64_t before_us, now_us;
    size_t found;
};

static int record_some(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct overdue *work = user;
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("DELETE FROM audit_deeds WHERE (tenant_id, deed_id) IN"
                           " (SELECT tenant_id, deed_id FROM audit_deeds WHERE arrive_time < $1"
                           " LIMIT $2 FOR UPDATE SKIP LOCKED) RETURNING tenant_id, event",
                           pd_db_time(work->before_us), pd_db_int(STEP)),
                    &arena, &rows, err) < 0)
        return -1;
    work->found = rows.count;
    struct audit_entry *entries = pd_arena_array(&arena, rows.count, sizeof *entries);
    for (struct audit_entry *entry = entries; entry < entries + rows.count; entry++) {
        entry->tenant_id = pd_db_next_text(&rows);
        size_t length;
        const void *bytes = pd_db_next_bytes(&rows, &length);
        if (pd_message_decode(&paddock__v1__audit_event__descriptor, bytes, length, &arena,
                              &entry->event, err) < 0)
            return -1;
        if (!*entry->event->outcome)
            entry->event->outcome = "unknown";
    }
    return audit_append_all(transaction, entries, rows.count, work->now_us, err);
}

int deeds_record_overdue(pd_db *db, int64_t before_us, int64_t now_us, pd_error *err)
{
    for (struct overdue work = {before_us, now_us, STEP}; work.found == STEP;)
        if (pd_db_transact(db, record_some, &work, err) < 0)
            return -1;
    return 0;
}
