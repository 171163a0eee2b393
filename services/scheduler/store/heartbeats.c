#include "services/scheduler/store/heartbeats.h"

#include <stdlib.h>
#include <string.h>

#include "common/db/array.h"
#include "common/json/json.h"
#include "common/message/message.h"

/* Both take ids, times and a third array. They lock in the order that placements do, and name the
 * rows that they have written. */
#define REPEAT_SQL                                                                                 \
    "UPDATE hosts SET heartbeat_time = time FROM ("                                                \
    "  SELECT own.id, time FROM unnest($1, $2, $3) heard (id, time, hash) "                        \
    "  JOIN hosts own ON own.id = heard.id AND report_hash = hash "                                \
    "  ORDER BY own.id FOR NO KEY UPDATE OF own) same "                                            \
    "WHERE hosts.id = same.id RETURNING hosts.id, report_hash"
/* A worker that has just restarted has yet to meet its gateway, which may be carrying traffic. */
#define REPLACE_SQL                                                                                \
    "INSERT INTO hosts (id, report, heartbeat_time) SELECT id, report::jsonb, time "               \
    "FROM unnest($1, $2, $3) heard (id, time, report) ORDER BY id COLLATE \"C\" "                  \
    "ON CONFLICT (id) DO UPDATE SET heartbeat_time = excluded.heartbeat_time, "                    \
    "report = jsonb_strip_nulls("                                                                  \
    "  jsonb_build_object('egressAddress', hosts.report->'egressAddress')) || excluded.report "    \
    "RETURNING id, report_hash"

/* A host's last report. If its row still has `hash`, that is the report in it. */
struct written {
    pd_buffer summary;
    bool is_stored;
    int64_t hash;
};

struct batch {
    const char *sql;
    pd_arena *arena;
    pd_db_value *ids, *times, *details;
    size_t count;
    pd_db_rows rows;
};

static void written_free(void *value)
{
    struct written *written = value;
    pd_buffer_done(&written->summary);
    free(written);
}

void heartbeats_done(struct heartbeats *heartbeats)
{
    pd_map_done(&heartbeats->written, written_free);
}

static host_report summary_of(const struct host *host)
{
    host_report summary = *host->report;
    summary.n_sandboxes = 0;
    return summary;
}

static struct written *take_note(struct heartbeats *heartbeats, const struct host *host)
{
    struct written *written = pd_map_get(&heartbeats->written, host->id);
    if (!written) {
        written = pd_new(struct written);
        pd_map_put(&heartbeats->written, host->id, written);
    }
    host_report summary = summary_of(host);
    pd_buffer bytes = {0};
    pd_message_encode(&summary.base, &bytes);
    written->is_stored &= bytes.length > 0 && bytes.length == written->summary.length &&
                          memcmp(bytes.data, written->summary.data, bytes.length) == 0;
    pd_buffer_done(&written->summary);
    written->summary = bytes;
    return written;
}

static pd_db_value report_value(const struct host *host, pd_arena *arena)
{
    host_report summary = summary_of(host);
    pd_autobuffer pd_buffer json = {0};
    pd_json_encode(&summary.base, 0, &json);
    return pd_db_text(pd_arena_copy(arena, json.data, json.length));
}

static struct batch batch_new(const char *sql, size_t most, pd_arena *arena)
{
    pd_db_value *values = pd_arena_array(arena, 3 * most, sizeof *values);
    return (struct batch){sql, arena, values, values + most, values + 2 * most};
}

static void batch_add(struct batch *batch, const struct host *host, pd_db_value detail)
{
    batch->ids[batch->count] = pd_db_text(host->id);
    batch->times[batch->count] = pd_db_time(host->heartbeat_time);
    batch->details[batch->count++] = detail;
}

static int send_batch(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct batch *batch = user;
    pd_arena *arena = batch->arena;
    /* Creates wait for these rows, so they are not held while the disk is flushed. */
    pd_db_commit_lazily(transaction);
    return pd_db_query(transaction,
                       PD_SQL(batch->sql, pd_db_array(batch->ids, batch->count, arena),
                              pd_db_array(batch->times, batch->count, arena),
                              pd_db_array(batch->details, batch->count, arena)),
                       arena, &batch->rows, err);
}

static int write_batch(struct heartbeats *heartbeats, pd_db *db, struct batch *batch, pd_error *err)
{
    if (batch->count > 0 && pd_db_transact(db, send_batch, batch, err) < 0)
        return -1;
    for (size_t i = 0; i < batch->rows.count; i++) {
        struct written *written = pd_map_get(&heartbeats->written, pd_db_next_text(&batch->rows));
        written->is_stored = true;
        written->hash = pd_db_next_int(&batch->rows);
    }
    return 0;
}

int heartbeats_record(struct heartbeats *heartbeats, pd_db *db, struct host_list heard,
                      pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct written **notes = pd_arena_array(&arena, heard.count, sizeof *notes);
    struct batch repeats = batch_new(REPEAT_SQL, heard.count, &arena);
    for (size_t i = 0; i < heard.count; i++) {
        notes[i] = take_note(heartbeats, &heard.items[i]);
        if (notes[i]->is_stored)
            batch_add(&repeats, &heard.items[i], pd_db_int(notes[i]->hash));
        notes[i]->is_stored = false;
    }
    if (write_batch(heartbeats, db, &repeats, err) < 0)
        return -1;

    struct batch rest = batch_new(REPLACE_SQL, heard.count, &arena);
    for (size_t i = 0; i < heard.count; i++)
        if (!notes[i]->is_stored)
            batch_add(&rest, &heard.items[i], report_value(&heard.items[i], &arena));
    return write_batch(heartbeats, db, &rest, err);
}

int heartbeats_record_one(pd_db *db, const char *id, const host_report *report, int64_t now,
                          pd_error *err)
{
    pd_cleanup(heartbeats_done) struct heartbeats fresh = {0};
    return heartbeats_record(&fresh, db, (struct host_list){&(struct host){id, report, now}, 1},
                             err);
}
