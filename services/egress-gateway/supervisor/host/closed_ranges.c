#include "services/egress-gateway/supervisor/host/closed_ranges.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/http/url.h"
#include "common/loop/pool.h"
#include "common/policy/match.h"

enum { LOOKUP_INTERVAL_MS = 30000, SERVICE_COUNT = 4 };

/* Each pd_buffer here is an array of pd_cidr. */
struct closed_ranges {
    const gateway_settings *settings;
    pd_callback *changed;
    void *user;
    pd_buffer operators;
    pd_buffer fleet;

    int netlink;
    pd_watch *watch;
    pd_buffer interfaces;
    bool interfaces_stale;

    pd_pool *pool;
    pd_timer *lookup_timer;
    pd_monitor monitor;
    pd_buffer services[SERVICE_COUNT]; /* under the monitor */

    pd_arena arena;
    char **list;
    size_t count;
};

static void add(pd_buffer *ranges, uint32_t address, uint32_t mask)
{
    pd_buffer_append(ranges, &(pd_cidr){address & mask, mask}, sizeof(pd_cidr));
}

static uint32_t address_of(const void *socket_address)
{
    return ntohl(((const struct sockaddr_in *)socket_address)->sin_addr.s_addr);
}

static int read_interfaces(closed_ranges *self, pd_error *err)
{
    struct ifaddrs *all;
    self->interfaces_stale = getifaddrs(&all) < 0;
    if (self->interfaces_stale)
        return pd_fail_errno(err, errno, "cannot list this host's addresses");
    pd_buffer_done(&self->interfaces);
    /* The host answers for the whole subnet of an address on a loopback device. */
    for (const struct ifaddrs *each = all; each; each = each->ifa_next)
        if (each->ifa_addr && each->ifa_addr->sa_family == AF_INET)
            add(&self->interfaces, address_of(each->ifa_addr),
                each->ifa_flags & IFF_LOOPBACK ? address_of(each->ifa_netmask) : UINT32_MAX);
    freeifaddrs(all);
    return 0;
}

/* Blocks. A name that cannot be resolved keeps the addresses that it had. */
static void look_up(closed_ranges *self, const char *authority, pd_buffer *ranges)
{
    pd_autoarena pd_arena arena = {0};
    const struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    char *host;
    if (!authority || pd_url_parse_authority(authority, &arena, &host, &(int){0}, NULL) < 0 ||
        getaddrinfo(host, NULL, &hints, &found) != 0)
        return;
    PD_LOCK(&self->monitor);
    pd_buffer_done(ranges);
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        add(ranges, address_of(each->ai_addr), UINT32_MAX);
    freeaddrinfo(found);
}

static void look_up_services(void *user)
{
    closed_ranges *self = user;
    const gateway_settings *settings = self->settings;
    const char *const addresses[SERVICE_COUNT] = {
        settings->scheduler_address, settings->broker_address, settings->governor_address,
        settings->tools_address};
    for (size_t i = 0; i < SERVICE_COUNT; i++)
        look_up(self, addresses[i], &self->services[i]);
}

static void look_up_again(void *user)
{
    closed_ranges *self = user;
    if (pd_pool_backlog(self->pool) == 0)
        pd_pool_submit(self->pool, look_up_services, NULL, self);
    pd_timer_start(self->lookup_timer, LOOKUP_INTERVAL_MS);
}

static void spell(const pd_buffer *ranges, pd_map *texts, pd_arena *arena)
{
    for (size_t offset = 0; offset < ranges->length; offset += sizeof(pd_cidr)) {
        pd_cidr range;
        memcpy(&range, ranges->data + offset, sizeof range);
        char address[INET_ADDRSTRLEN];
        inet_ntop(AF_INET, &(struct in_addr){htonl(range.address)}, address, sizeof address);
        char *text = pd_arena_format(arena, "%s/%d", address, __builtin_popcount(range.mask));
        pd_map_put(texts, text, text);
    }
}

/* Returns whether the list has changed. */
static bool compile(closed_ranges *self)
{
    pd_autoarena pd_arena arena = {0};
    pd_map texts = {0};
    spell(&self->operators, &texts, &arena);
    spell(&self->fleet, &texts, &arena);
    spell(&self->interfaces, &texts, &arena);
    for (size_t i = 0; i < SERVICE_COUNT; i++) {
        PD_LOCK(&self->monitor);
        spell(&self->services[i], &texts, &arena);
    }
    pd_autofree char **list = (char **)pd_map_values(&texts);
    size_t count = texts.count;
    pd_map_done(&texts, NULL);

    bool same = count == self->count;
    for (size_t i = 0; same && i < count; i++)
        same = pd_text_equal(list[i], self->list[i]);
    if (same)
        return false;
    pd_arena_done(&self->arena);
    free(self->list);
    self->arena = arena;
    arena = (pd_arena){0};
    self->list = pd_take(list);
    self->count = count;
    return true;
}

/* The notices only say that it is time to look again, so it does no harm if some were lost. */
static void addresses_changed(void *user)
{
    closed_ranges *self = user;
    while (recv(self->netlink, NULL, 0, MSG_TRUNC) > 0)
        continue;
    pd_error err;
    if (read_interfaces(self, &err) < 0)
        pd_log_warn("%s", err.message);
    if (compile(self))
        self->changed(self->user);
}

static int watch_interfaces(closed_ranges *self, pd_loop *loop, pd_error *err)
{
    const struct sockaddr_nl notices = {.nl_family = AF_NETLINK, .nl_groups = RTMGRP_IPV4_IFADDR};
    self->netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (self->netlink < 0 ||
        bind(self->netlink, (const struct sockaddr *)&notices, sizeof notices) < 0)
        return pd_fail_errno(err, errno, "cannot watch this host's addresses");
    if (!(self->watch = pd_watch_new(loop, self->netlink, addresses_changed, self, err)))
        return -1;
    pd_watch_want(self->watch, true, false);
    return read_interfaces(self, err);
}

static int read_setting(closed_ranges *self, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    size_t count;
    char **items = pd_config_split(self->settings->closed_ranges, &count, &arena);
    for (size_t i = 0; i < count; i++) {
        pd_cidr range;
        if (pd_cidr_parse(items[i], &range, err) < 0)
            return pd_wrap(err, "closed_ranges");
        add(&self->operators, range.address, range.mask);
    }
    return 0;
}

bool closed_ranges_review(closed_ranges *self, char *const *fleet_addresses, size_t count)
{
    pd_buffer_done(&self->fleet);
    for (size_t i = 0; i < count; i++) {
        pd_cidr range;
        if (pd_cidr_parse(fleet_addresses[i], &range, NULL) == 0)
            add(&self->fleet, range.address, range.mask);
    }
    if (self->interfaces_stale)
        read_interfaces(self, NULL);
    return compile(self);
}

char **closed_ranges_list(const closed_ranges *self, size_t *count)
{
    *count = self->count;
    return self->list;
}

closed_ranges *closed_ranges_new(pd_loop *loop, const gateway_settings *settings,
                                 pd_callback *changed, void *user, pd_error *err)
{
    closed_ranges *self = pd_new(closed_ranges);
    *self = (closed_ranges){settings,
                            changed,
                            user,
                            .netlink = -1,
                            .pool = pd_pool_new(loop, 1),
                            .lookup_timer = pd_timer_new(loop, look_up_again, self)};
    pd_monitor_init(&self->monitor);
    if (read_setting(self, err) < 0 || watch_interfaces(self, loop, err) < 0) {
        closed_ranges_free(self);
        return NULL;
    }
    look_up_services(self);
    pd_timer_start(self->lookup_timer, LOOKUP_INTERVAL_MS);
    compile(self);
    return self;
}

void closed_ranges_free(closed_ranges *self)
{
    if (!self)
        return;
    pd_timer_free(self->lookup_timer);
    pd_pool_free(self->pool);
    pd_watch_free(self->watch);
    pd_close(&self->netlink);
    pd_monitor_done(&self->monitor);
    for (size_t i = 0; i < SERVICE_COUNT; i++)
        pd_buffer_done(&self->services[i]);
    pd_buffer_done(&self->operators);
    pd_buffer_done(&self->fleet);
    pd_buffer_done(&self->interfaces);
    pd_arena_done(&self->arena);
    free(self->list);
    free(self);
}
