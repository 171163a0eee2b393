#include "services/scheduler/fleet/addresses.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/map.h"
#include "common/loop/ticker.h"
#include "services/scheduler/store/hosts.h"

#define ROUND_MS 2000
#define NAME_LIFETIME_MS 60000

struct machine {
    struct addrinfo *found; /* the last answer; it outlasts a failure of the resolver */
    int64_t expire_ms;
};

struct addresses {
    struct scheduler *scheduler;
    pd_ticker *ticker;
    pd_map machines; /* by name or address; only the ticker uses it */
    pd_monitor monitor;
    pd_map current; /* each address, by itself */
};

static void machine_free(void *value)
{
    struct machine *machine = value;
    if (machine->found)
        freeaddrinfo(machine->found);
    free(machine);
}

static void resolve(const char *name, struct machine *machine)
{
    static const struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    machine->expire_ms = pd_monotonic_ms() + NAME_LIFETIME_MS;
    if (getaddrinfo(name, NULL, &hints, &found) != 0)
        return;
    if (machine->found)
        freeaddrinfo(machine->found);
    machine->found = found;
}

/* Moves the machine at HOST:PORT into `seen`, and adds its addresses to `all`. */
static void visit(struct addresses *addresses, const char *address, pd_map *seen, pd_map *all)
{
    const char *colon = address ? strrchr(address, ':') : NULL;
    if (!colon || *address == '[')
        return;
    pd_autofree char *name = pd_strndup(address, (size_t)(colon - address));
    if (pd_map_get(seen, name))
        return;
    struct machine *machine = pd_map_remove(&addresses->machines, name);
    machine = machine ? machine : pd_new(struct machine);
    pd_map_put(seen, name, machine);
    if (pd_monotonic_ms() >= machine->expire_ms)
        resolve(name, machine);
    for (const struct addrinfo *each = machine->found; each; each = each->ai_next) {
        char text[INET_ADDRSTRLEN];
        inet_ntop(AF_INET, &((const struct sockaddr_in *)each->ai_addr)->sin_addr, text,
                  sizeof text);
        free(pd_map_put(all, text, pd_strdup(text)));
    }
}

/* Hosts that have joined reach a service at another address, which is often a public one. */
static void visit_services(struct addresses *addresses, pd_map *seen, pd_map *all)
{
    const struct scheduler_settings *settings = addresses->scheduler->settings;
    const char *services[] = {
        settings->store_address,      settings->broker_address,
        settings->governor_address,   settings->builder_address,
        settings->tools_address,      settings->join.scheduler_address,
        settings->join.store_address, settings->join.broker_address,
        settings->join.tools_address, settings->join.governor_address,
    };
    for (size_t i = 0; i < PD_COUNT(services); i++)
        visit(addresses, services[i], seen, all);
}

static int survey(void *user, pd_error *err)
{
    struct addresses *addresses = user;
    pd_autoarena pd_arena arena = {0};
    struct host_list hosts;
    if (hosts_list_addresses(addresses->scheduler->db, &hosts, &arena, err) < 0)
        return -1;
    pd_map seen = {0}, all = {0};
    visit_services(addresses, &seen, &all);
    for (const struct host *host = hosts.items; host < hosts.items + hosts.count; host++) {
        visit(addresses, host->report->address, &seen, &all);
        visit(addresses, host->report->egress_address, &seen, &all);
    }
    pd_map_done(&addresses->machines, machine_free);
    addresses->machines = seen;
    PD_LOCK(&addresses->monitor);
    pd_map_done(&addresses->current, free);
    addresses->current = all;
    return 0;
}

struct addresses *addresses_start(struct scheduler *scheduler)
{
    struct addresses *addresses = pd_new(struct addresses);
    addresses->scheduler = scheduler;
    pd_monitor_init(&addresses->monitor);
    survey(addresses, NULL); /* the ticker repeats it at once, and logs a failure */
    addresses->ticker = pd_ticker_start_dozing("addresses", ROUND_MS, survey, addresses);
    return addresses;
}

void addresses_stop(struct addresses *addresses)
{
    if (!addresses)
        return;
    pd_ticker_stop(addresses->ticker);
    pd_map_done(&addresses->current, free);
    pd_map_done(&addresses->machines, machine_free);
    pd_monitor_done(&addresses->monitor);
    free(addresses);
}

char **addresses_list(struct addresses *addresses, size_t *count, pd_arena *arena)
{
    PD_LOCK(&addresses->monitor);
    pd_autofree void **values = pd_map_values(&addresses->current);
    *count = addresses->current.count;
    char **list = pd_arena_array(arena, *count, sizeof *list);
    for (size_t i = 0; i < *count; i++)
        list[i] = pd_arena_strdup(arena, values[i]);
    return list;
}
