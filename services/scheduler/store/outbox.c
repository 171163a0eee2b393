#include "services/scheduler/store/outbox.h"

#include <inttypes.h>

#include "common/message/message.h"

#define BATCH_SIZE 256

void outbox_add(pd_db_transaction *transaction, const struct sandbox *sandbox,
                const Paddock__V1__Event *event)
{
    pd_autofree char *subject =
        pd_format(EVENT_SUBJECT_PREFIX "%s.%s", sandbox->tenant_id, sandbox->id);
    pd_autofree char *message_id = pd_format("%s-%" PRId64, sandbox->id, sandbox->revision);
    pd_autobuffer pd_buffer payload = {0};
    pd_message_encode(&event->base, &payload);
    pd_db_queue(transaction,
                PD_SQL("INSERT INTO outbox (subject, message_id, payload) VALUES ($1, $2, $3)",
                       pd_db_text(subject), pd_db_text(message_id),
                       pd_db_bytes(payload.data, payload.length)));
}

struct drain {
    outbox_sender *send;
    void *user;
    size_t count; /* in the last batch */
};

static int drain_batch(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct drain *drain = user;
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    drain->count = 0;
    if (pd_db_query(transaction,
                    PD_SQL_PLAIN("SELECT pg_try_advisory_xact_lock(hashtext('paddock outbox'))"),
                    &arena, &rows, err) < 0)
        return -1;
    if (!pd_db_next_bool(&rows))
        return 0;

    pd_db_commit_lazily(transaction);
    if (pd_db_query(transaction,
                    PD_SQL("WITH batch AS (DELETE FROM outbox WHERE position = ANY (ARRAY("
                           "  SELECT position FROM outbox ORDER BY position LIMIT $1)) RETURNING *)"
                           "SELECT subject, message_id, payload FROM batch ORDER BY position",
                           pd_db_int(BATCH_SIZE)),
                    &arena, &rows, err) < 0)
        return -1;
    pd_journal_message *messages = pd_arena_array(&arena, rows.count, sizeof *messages);
    for (; drain->count < rows.count; drain->count++) {
        pd_journal_message *message = &messages[drain->count];
        message->subject = pd_db_next_text(&rows);
        message->id = pd_db_next_text(&rows);
        message->data = pd_db_next_bytes(&rows, &message->length);
    }
    return rows.count ? drain->send(drain->user, messages, rows.count, err) : 0;
}

int outbox_drain(pd_db *db, outbox_sender *send, void *user, pd_error *err)
{
    struct drain drain = {send, user};
    do {
        if (pd_db_transact(db, drain_batch, &drain, err) < 0)
            return -1;
    } while (drain.count == BATCH_SIZE);
    return 0;
}
