#include "services/scheduler/fleet/roster.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/reason.h"
#include "common/message/message.h"
#include "services/scheduler/store/hosts.h"

/* A copy serves this long for each host in it. So keeping it costs the same at any size, and that
 * of a few hosts is read for each use. */
#define LIFETIME_US_PER_HOST 250

struct copy {
    struct host_list hosts; /* by id */
    pd_arena arena;
    pd_arena *reports; /* one for each host, since a report outlasts the copy unless it changes */
    int64_t read_us;
};

struct roster {
    pd_monitor monitor;
    struct copy copy;
    bool is_suspect; /* it counts sandboxes that were not placed, or lacks some that were */
    int64_t due_us;
};

static void copy_done(struct copy *copy)
{
    for (size_t i = 0; copy->reports && i < copy->hosts.count; i++)
        pd_arena_done(&copy->reports[i]);
    pd_arena_done(&copy->arena);
}

struct roster *roster_new(void)
{
    struct roster *roster = pd_new(struct roster);
    pd_monitor_init(&roster->monitor);
    return roster;
}

void roster_free(struct roster *roster)
{
    if (!roster)
        return;
    copy_done(&roster->copy);
    pd_monitor_done(&roster->monitor);
    free(roster);
}

static int compare_id(const void *id, const void *host)
{
    return strcmp(id, ((const struct host *)host)->id);
}

static struct host *find(struct host_list hosts, const char *id)
{
    return hosts.count ? bsearch(id, hosts.items, hosts.count, sizeof *hosts.items, compare_id)
                       : NULL;
}

/* What one reading of the table has brought. */
struct reading {
    struct copy copy;         /* without reports */
    struct host_list changed; /* with them */
    pd_arena arena;
};

static void reading_done(struct reading *reading)
{
    copy_done(&reading->copy);
    pd_arena_done(&reading->arena);
}

static size_t list_changed(struct roster *roster, struct host_list read, const char **ids)
{
    PD_LOCK(&roster->monitor);
    size_t count = 0;
    for (const struct host *host = read.items; host < read.items + read.count; host++) {
        const struct host *known = find(roster->copy.hosts, host->id);
        if (!known || known->report_hash != host->report_hash)
            ids[count++] = host->id;
    }
    return count;
}

static int read_table(struct roster *roster, pd_db_transaction *transaction,
                      struct reading *reading, pd_error *err)
{
    struct copy *copy = &reading->copy;
    copy->read_us = pd_monotonic_us();
    if (hosts_peek_usage(transaction, &copy->hosts, &copy->arena, err) < 0)
        return -1;
    const char **ids = pd_arena_array(&reading->arena, copy->hosts.count, sizeof *ids);
    size_t count = list_changed(roster, copy->hosts, ids);
    return count ? hosts_peek(transaction, ids, count, &reading->changed, &reading->arena, err) : 0;
}

/* Gives `host` its report, in `arena`: a new one, or else the one that `old` has. */
static bool complete(struct host *host, pd_arena *arena, struct host_list changed, struct copy *old)
{
    const struct host *fresh = find(changed, host->id), *known = find(old->hosts, host->id);
    const struct host *source = fresh ? fresh : known;
    if (!source)
        return false;
    host->report_hash = source->report_hash;
    host->report = fresh ? pd_message_copy(arena, &fresh->report->base) : known->report;
    if (!fresh) {
        *arena = old->reports[known - old->hosts.items];
        old->reports[known - old->hosts.items] = (pd_arena){0};
    }
    if (known && known->heartbeat_time == host->heartbeat_time)
        host->warm_taken = known->warm_taken;
    return true;
}

/* Under the lock. The reading is left with the old copy. */
static void adopt(struct roster *roster, struct reading *reading)
{
    struct copy next = reading->copy;
    if (next.read_us <= roster->copy.read_us)
        return;
    next.reports = pd_arena_array(&next.arena, next.hosts.count, sizeof *next.reports);
    size_t kept = 0;
    for (size_t i = 0; i < next.hosts.count; i++) {
        next.hosts.items[kept] = next.hosts.items[i];
        kept +=
            complete(&next.hosts.items[kept], &next.reports[kept], reading->changed, &roster->copy);
    }
    next.hosts.count = kept;
    reading->copy = roster->copy;
    roster->copy = next;
    roster->is_suspect = false;
    roster->due_us = next.read_us + (int64_t)kept * LIFETIME_US_PER_HOST;
}

/* Whether the caller is to read the table. While one does, the others go on with the old copy, for
 * one more lifetime at most. */
static bool take_turn_to_read(struct roster *roster)
{
    PD_LOCK(&roster->monitor);
    if (!roster->is_suspect && pd_monotonic_us() < roster->due_us)
        return false;
    roster->due_us =
        roster->copy.read_us + 2 * (int64_t)roster->copy.hosts.count * LIFETIME_US_PER_HOST;
    return true;
}

static int visit(struct roster *roster, pd_db_transaction *transaction, bool afresh,
                 roster_reader *look, void *user, pd_error *err)
{
    pd_cleanup(reading_done) struct reading reading = {0};
    if (afresh && read_table(roster, transaction, &reading, err) < 0)
        return -1;
    PD_LOCK(&roster->monitor);
    adopt(roster, &reading);
    look(roster->copy.hosts, user);
    return 0;
}

int roster_consult(struct roster *roster, pd_db_transaction *transaction, roster_reader *look,
                   void *user, pd_error *err)
{
    return visit(roster, transaction, take_turn_to_read(roster), look, user, err);
}

struct draft {
    struct roster *roster;
    struct reservation *reservation;
    pd_arena *arena;
    size_t placed;
    pd_error refusal;
};

static void propose(struct host_list hosts, void *user)
{
    struct draft *draft = user;
    struct reservation *wanted = draft->reservation;
    pd_arena *arena = draft->arena;
    for (draft->placed = 0; draft->placed < wanted->count; draft->placed++) {
        struct host *host = placement_choose(hosts, &wanted->demand, pd_wall_us(), &draft->refusal);
        if (!host) {
            draft->roster->is_suspect |= draft->placed > 0;
            return;
        }
        placement_count(host, &wanted->demand);
        wanted->berths[draft->placed] = (struct berth){
            pd_arena_strdup(arena, host->id), pd_arena_strdup(arena, host->report->address),
            pd_arena_strdup(arena, host->report->runtime)};
    }
}

static int choose(struct roster *roster, pd_db_transaction *transaction,
                  struct reservation *reservation, pd_arena *arena, pd_error *err)
{
    struct draft draft = {roster, reservation, arena};
    for (bool afresh = take_turn_to_read(roster);; afresh = true) {
        if (visit(roster, transaction, afresh, propose, &draft, err) < 0)
            return -1;
        if (draft.placed == reservation->count)
            return 0;
        if (afresh)
            break;
    }
    pd_fail_with(err, &draft.refusal);
    return reservation->count > 1
               ? pd_wrap(err, "child %zu of %zu", draft.placed + 1, reservation->count)
               : -1;
}

static bool holds_good(struct roster *roster, const struct reservation *reservation,
                       struct host_list locked)
{
    PD_LOCK(&roster->monitor);
    for (size_t i = 0; i < reservation->count; i++) {
        struct host *host = find(locked, reservation->berths[i].host_id);
        const struct host *known = find(roster->copy.hosts, reservation->berths[i].host_id);
        if (host && known)
            host->report = known->report;
        if (!host || !known || !placement_admits(host, &reservation->demand, pd_wall_us())) {
            roster->is_suspect = true;
            return false;
        }
        placement_count(host, &reservation->demand);
    }
    return true;
}

int roster_reserve(struct roster *roster, pd_db_transaction *transaction,
                   struct reservation *reservation, pd_arena *arena, pd_error *err)
{
    reservation->berths = pd_arena_array(arena, reservation->count, sizeof *reservation->berths);
    if (choose(roster, transaction, reservation, arena, err) < 0)
        return -1;

    /* All in one statement and in order, so that two placements never wait for each other. */
    const char **ids = pd_arena_array(arena, reservation->count + 1, sizeof *ids);
    size_t count = 0;
    for (; count < reservation->count; count++)
        ids[count] = reservation->berths[count].host_id;
    if (reservation->vacated_host)
        ids[count++] = reservation->vacated_host;
    struct host_list locked;
    if (hosts_lock_usage(transaction, ids, count, &locked, arena, err) < 0)
        return -1;
    if (holds_good(roster, reservation, locked))
        return 0;
    pd_error_set(err, PD_UNAVAILABLE, PD_REASON_NO_CAPACITY,
                 "other sandboxes keep taking the room that is free; try again");
    return pd_db_start_over(transaction);
}
