#include "services/scheduler/events/reader.h"

#include <inttypes.h>

#include "common/base/text.h"
#include "services/scheduler/events/relay.h"
#include "services/scheduler/store/outbox.h"
#include "services/scheduler/store/sandboxes.h"

#define CURSOR_VERSION "1."

static void add(struct event_batch *batch, Paddock__V1__Event *event, uint64_t position)
{
    Paddock__V1__WatchEventsResponse *item =
        pd_message_new(&batch->arena, &paddock__v1__watch_events_response__descriptor);
    item->event = event;
    item->cursor = pd_arena_format(&batch->arena, CURSOR_VERSION "%" PRIu64, position);
    batch->items[batch->count++] = item;
}

static int parse_cursor(const char *cursor, uint64_t *position, pd_error *err)
{
    const char *digits = pd_text_after(cursor, CURSOR_VERSION);
    if (!digits || pd_parse_unsigned(digits, INT64_MAX, position, NULL) < 0)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the cursor is malformed; pass that of an earlier message unchanged");
    return 0;
}

static int check_position(uint64_t position, pd_journal_range range, pd_error *err)
{
    if (position < range.dropped || position > range.last)
        return pd_fail(err, PD_OUT_OF_RANGE,
                       "the events after this cursor are no longer kept; list the sandboxes, and "
                       "watch without a cursor");
    return 0;
}

/* A deleted sandbox passes, because its events are still worth reading. */
static int check_sandbox(pd_db *db, const char *tenant_id, const char *id, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct sandbox sandbox;
    if (sandboxes_get(db, id, &sandbox, &arena, err) < 0)
        return -1;
    return pd_text_equal(sandbox.tenant_id, tenant_id) && !sandbox.for_build
               ? 0
               : sandbox_fail_not_found(id, err);
}

int event_reader_open(struct event_reader *reader, struct scheduler *scheduler,
                      struct event_batch *batch, pd_error *err)
{
    const Paddock__V1__WatchEventsRequest *request = reader->request;
    if (*request->sandbox_id &&
        check_sandbox(scheduler->db, reader->tenant_id, request->sandbox_id, err) < 0)
        return -1;
    pd_journal_range range;
    if (pd_journal_ensure(scheduler->bus, &event_journal, err) < 0 ||
        pd_journal_get_range(scheduler->bus, &event_journal, &range, err) < 0)
        return -1;
    reader->position = range.last;
    if (*request->cursor && (parse_cursor(request->cursor, &reader->position, err) < 0 ||
                             check_position(reader->position, range, err) < 0))
        return -1;
    add(batch, NULL, reader->position);
    return 0;
}

int event_reader_next(struct event_reader *reader, pd_bus *bus, struct event_batch *batch,
                      pd_error *err)
{
    pd_journal_range range;
    if (pd_journal_get_range(bus, &event_journal, &range, err) < 0 ||
        check_position(reader->position, range, err) < 0)
        return -1;
    const char *sandbox_id = reader->request->sandbox_id;
    pd_autofree char *filter =
        pd_format(EVENT_SUBJECT_PREFIX "%s.%s", reader->tenant_id, *sandbox_id ? sandbox_id : "*");
    while (batch->count < EVENTS_PER_BATCH && reader->position < range.last) {
        pd_journal_entry entry;
        if (pd_journal_read(bus, &event_journal, filter, reader->position, &entry, &batch->arena,
                            err) < 0)
            return -1;
        if (entry.number == 0) {
            /* Skipping others' events keeps a quiet watcher from falling behind what is kept. */
            reader->position = range.last;
            break;
        }
        Paddock__V1__Event *event;
        if (pd_message_decode(&paddock__v1__event__descriptor, entry.data, entry.length,
                              &batch->arena, &event, NULL) < 0)
            return pd_fail(err, PD_DATA_LOSS, "event %" PRIu64 " is damaged", entry.number);
        reader->position = entry.number;
        add(batch, event, entry.number);
    }
    return 0;
}
