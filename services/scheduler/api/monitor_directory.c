/* What the governor asks, to keep sandboxes' logs. */
#include <inttypes.h>
#include <string.h>

#include "common/base/text.h"
#include "common/message/message.h"
#include "paddock/internal/v1/monitor.rpc.h"
#include "services/scheduler/api/api.h"
#include "services/scheduler/events/relay.h"
#include "services/scheduler/store/outbox.h"
#include "services/scheduler/store/sandboxes.h"
#include "services/scheduler/store/tenants.h"

enum { EVENTS_PER_CALL = 100 };

typedef Paddock__Internal__V1__ReadEventsResponse__Item event_item;

static event_item *describe(pd_db *db, const pd_journal_entry *entry, pd_arena *arena,
                            pd_error *err)
{
    event_item *item =
        pd_message_new(arena, &paddock__internal__v1__read_events_response__item__descriptor);
    const char *names = pd_text_after(entry->subject, EVENT_SUBJECT_PREFIX);
    if (!names ||
        pd_message_decode(&paddock__v1__event__descriptor, entry->data, entry->length, arena,
                          &item->event, NULL) < 0 ||
        !item->event->sandbox) {
        pd_error_set(err, PD_DATA_LOSS, "", "event %" PRIu64 " is damaged", entry->number);
        return NULL;
    }
    item->tenant_id = pd_arena_copy(arena, names, strcspn(names, "."));
    item->event->sandbox->n_labels = 0;
    bool purged = false;
    if (item->event->type == PADDOCK__V1__EVENT_TYPE__EVENT_TYPE_DELETED &&
        tenants_purges_on_delete(db, item->tenant_id, &purged, err) < 0)
        return NULL;
    item->purged = purged;
    return item;
}

static int read_events(pd_rpc_context *context,
                       const Paddock__Internal__V1__ReadEventsRequest *request,
                       Paddock__Internal__V1__ReadEventsResponse *response, pd_error *err)
{
    struct scheduler *scheduler = context->user;
    pd_journal_range range;
    if (pd_journal_get_range(scheduler->bus, &event_journal, &range, err) < 0)
        return -1;
    /* A position beyond the end is of a journal that NATS has lost. */
    uint64_t position = (uint64_t)request->position;
    if (position < range.dropped || position > range.last)
        position = range.dropped;
    response->items = pd_arena_array(context->arena, EVENTS_PER_CALL, sizeof *response->items);
    while (position < range.last && response->n_items < EVENTS_PER_CALL) {
        pd_journal_entry entry;
        if (pd_journal_read(scheduler->bus, &event_journal, event_journal.subjects, position,
                            &entry, context->arena, err) < 0)
            return -1;
        if (entry.number == 0)
            break;
        position = entry.number;
        event_item *item = describe(scheduler->db, &entry, context->arena, err);
        if (item)
            response->items[response->n_items++] = item;
        else if (err->code != PD_DATA_LOSS) /* which must not hold up all later ones */
            return -1;
    }
    response->position = (int64_t)position;
    response->more = response->n_items == EVENTS_PER_CALL;
    return 0;
}

static int locate_sandbox(pd_rpc_context *context,
                          const Paddock__Internal__V1__LocateSandboxRequest *request,
                          Paddock__Internal__V1__LocateSandboxResponse *response, pd_error *err)
{
    struct scheduler *scheduler = context->user;
    struct sandbox sandbox;
    if (sandboxes_get(scheduler->db, request->sandbox_id, &sandbox, context->arena, err) < 0)
        return -1;
    response->tenant_id = (char *)sandbox.tenant_id;
    response->owner = (char *)sandbox.owner;
    if (sandbox.state == SANDBOX_STARTING || sandbox.state == SANDBOX_RUNNING)
        response->host_id = (char *)sandbox.host_id;
    return 0;
}

void api_serve_monitor_directory(struct scheduler *scheduler)
{
    static const pd_monitor_directory_service_handlers handlers = {
        .read_events = read_events,
        .locate_sandbox = locate_sandbox,
    };
    pd_serve_monitor_directory_service(scheduler->server, &handlers, scheduler);
}
