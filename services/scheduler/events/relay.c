#include "services/scheduler/events/relay.h"

#include <stdlib.h>

#include "common/loop/ticker.h"
#include "services/scheduler/events/tally.h"
#include "services/scheduler/store/outbox.h"

#define POLL_MS 1000
/* Gathers events into batches, and leaves the processor to the caller's next request. */
#define LINGER_MS 50

const pd_journal event_journal = {
    .name = "PADDOCK_EVENTS",
    .subjects = EVENT_SUBJECT_PREFIX ">",
    .notices = NOTICE_SUBJECT_PREFIX ">",
    .max_age_ms = 7 * (24 * US_PER_HOUR) / US_PER_MS,
    .max_bytes = 256 * PD_MIB,
};

struct relay {
    pd_db *db;
    pd_bus *bus;
    bool journal_exists;
    pd_ticker *ticker;
};

static int append(void *bus, const pd_journal_message *messages, size_t count, pd_error *err)
{
    if (pd_journal_append(bus, messages, count, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        tally_event(messages[i].data, messages[i].length);
    return 0;
}

static int drain(void *user, pd_error *err)
{
    struct relay *relay = user;
    if (!relay->journal_exists && pd_journal_ensure(relay->bus, &event_journal, err) < 0)
        return -1;
    /* After a failure, NATS may come back without its data. */
    relay->journal_exists = outbox_drain(relay->db, append, relay->bus, err) == 0;
    return relay->journal_exists ? 0 : -1;
}

struct relay *relay_start(pd_db *db, pd_bus *bus)
{
    struct relay *relay = pd_new(struct relay);
    *relay = (struct relay){db, bus};
    tally_start();
    relay->ticker = pd_ticker_start_dozing("event relay", POLL_MS, drain, relay);
    return relay;
}

void relay_stop(struct relay *relay)
{
    if (!relay)
        return;
    pd_ticker_stop(relay->ticker);
    free(relay);
}

void relay_notify(struct relay *relay)
{
    pd_tickers_rouse();
    pd_ticker_hurry(relay->ticker, LINGER_MS);
}
