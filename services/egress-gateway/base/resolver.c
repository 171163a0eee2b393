#include "services/egress-gateway/base/resolver.h"

#include <arpa/nameser.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "common/policy/match.h"
#include "services/egress-gateway/base/address.h"
#include "services/egress-gateway/base/cache.h"
#include "services/egress-gateway/base/name_servers.h"

enum { TRY_MS = 1500, TRIES = 2, TICK_MS = 100, LOOKUP_MS = 15000 };
enum { CACHED_ANSWERS = 2048, MAX_QUERIES = 16384, MAX_CACHED_MESSAGE = 4096 };
enum { MIN_TTL = 1, MAX_TTL = 300, BRIEF_TTL = 5, STATIC_TTL = 5, RECENT_MS = 3600 * 1000 };
enum { KEY_SIZE = PD_HOST_SIZE + sizeof " 65535" };

struct resolver {
    pd_loop *loop;
    ares_channel channel;
    char *servers; /* what they were configured from */
    bool has_servers;
    pd_timer *tick; /* runs while there are queries */
    pd_list sockets;
    pd_map queries;
    cache answers;
};

struct server_socket {
    pd_list link;
    resolver *names;
    int fd;
    pd_watch *watch;
    bool writing;
};

struct query {
    resolver *names;
    char key[KEY_SIZE];
    uint16_t type;
    pd_list waiting;
};

struct answer {
    lookup_result result;
    int64_t expires_ms;
    int64_t seen_ms[PD_COUNT(((lookup_result *)0)->recent)];
    uint8_t message[];
};

struct lookup {
    pd_list link; /* in its query, if it waits for one */
    pd_task finish;
    pd_timer *deadline;
    lookup_result result; /* owns its message */
    lookup_done *done;
    void *user;
};

static void serve_socket(void *user)
{
    struct server_socket *socket = user;
    ares_process_fd(socket->names->channel, socket->fd,
                    socket->writing ? socket->fd : ARES_SOCKET_BAD);
}

static struct server_socket *find_socket(resolver *names, int fd)
{
    PD_LIST_EACH (node, &names->sockets) {
        struct server_socket *socket = PD_CONTAINER(node, struct server_socket, link);
        if (socket->fd == fd)
            return socket;
    }
    struct server_socket *socket = pd_new(struct server_socket);
    *socket = (struct server_socket){.names = names, .fd = fd};
    socket->watch = pd_watch_new(names->loop, fd, serve_socket, socket, NULL);
    pd_list_append(&names->sockets, &socket->link);
    return socket;
}

static void watch_socket(void *user, ares_socket_t fd, int reading, int writing)
{
    struct server_socket *socket = find_socket(user, fd);
    socket->writing = writing;
    if (socket->watch)
        pd_watch_want(socket->watch, reading, writing);
    if (reading || writing)
        return;
    pd_watch_free(socket->watch);
    pd_list_remove(&socket->link);
    free(socket);
}

static void tick(void *user)
{
    resolver *names = user;
    ares_process_fd(names->channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    if (names->queries.count > 0)
        pd_timer_start(names->tick, TICK_MS);
}

resolver *resolver_new(pd_loop *loop, pd_error *err)
{
    pd_autofree resolver *names = pd_new(resolver);
    struct ares_options options = {.flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES,
                                   .timeout = TRY_MS,
                                   .tries = TRIES,
                                   .sock_state_cb = watch_socket,
                                   .sock_state_cb_data = names};
    int status = ares_init_options(&names->channel, &options,
                                   ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES |
                                       ARES_OPT_SOCK_STATE_CB | ARES_OPT_NOROTATE);
    if (status != ARES_SUCCESS) {
        pd_error_set(err, PD_INTERNAL, "", "cannot start c-ares: %s", ares_strerror(status));
        return NULL;
    }
    names->loop = loop;
    names->tick = pd_timer_new(loop, tick, names);
    pd_list_init(&names->sockets);
    cache_init(&names->answers, CACHED_ANSWERS, free);
    return pd_take(names);
}

void resolver_free(resolver *names)
{
    if (!names)
        return;
    ares_destroy(names->channel);
    cache_clear(&names->answers);
    pd_timer_free(names->tick);
    free(names->servers);
    free(names);
}

int resolver_configure(resolver *names, char *const *servers, size_t count, const char *resolv_conf,
                       pd_error *err)
{
    pd_autobuffer pd_buffer source = {0};
    for (size_t i = 0; i < count; i++)
        pd_buffer_printf(&source, "%s,", servers[i]);
    pd_buffer_printf(&source, "\n%s", count == 0 && resolv_conf ? resolv_conf : "");
    if (names->has_servers && pd_text_equal(names->servers, pd_buffer_text(&source)))
        return 0;
    free(names->servers);
    names->servers = pd_strdup(pd_buffer_text(&source));
    names->has_servers = false;
    ares_cancel(names->channel);
    cache_clear(&names->answers);

    name_servers parsed;
    if (name_servers_parse(servers, count, resolv_conf, &parsed, err) < 0)
        return -1;
    int status = parsed.count ? ares_set_servers_ports(names->channel, parsed.nodes) : ARES_SUCCESS;
    if (status != ARES_SUCCESS)
        return pd_fail(err, PD_INTERNAL, "cannot set the DNS servers: %s", ares_strerror(status));
    names->has_servers = parsed.count > 0;
    return 0;
}

void lookup_cancel(lookup *asked)
{
    if (!asked)
        return;
    pd_list_remove(&asked->link);
    pd_task_cancel(&asked->finish);
    pd_timer_free(asked->deadline);
    free((void *)asked->result.message);
    free(asked);
}

static void finish(void *user)
{
    lookup *asked = user;
    asked->done(asked->user, &asked->result);
    lookup_cancel(asked);
}

static void settle(lookup *asked, const lookup_result *result)
{
    asked->result = *result;
    if (result->message)
        asked->result.message = memcpy(pd_alloc(result->length), result->message, result->length);
    pd_list_remove(&asked->link);
    pd_timer_free(pd_take(asked->deadline));
    pd_task_schedule(&asked->finish);
}

static lookup_result failure(const char *cause)
{
    return (lookup_result){.outcome = LOOKUP_FAILED, .failure = cause};
}

static void give_up(void *user)
{
    lookup_result result = failure("no DNS server answered in time");
    settle(user, &result);
}

static lookup_result read_addresses(const uint8_t *reply, int length)
{
    struct ares_addrttl records[LOOKUP_MAX_ADDRESSES];
    int count = PD_COUNT(records);
    int status = ares_parse_a_reply(reply, length, NULL, records, &count);
    if (status == ARES_ENODATA || (status == ARES_SUCCESS && count == 0))
        return (lookup_result){.ttl = BRIEF_TTL};
    if (status != ARES_SUCCESS)
        return failure("the DNS server's answer is malformed");
    lookup_result result = {.ttl = MAX_TTL, .count = (size_t)count};
    for (int i = 0; i < count; i++) {
        result.addresses[i] = ntohl(records[i].ipaddr.s_addr);
        result.ttl = PD_MIN(result.ttl, (uint32_t)PD_MAX(records[i].ttl, MIN_TTL));
    }
    return result;
}

static lookup_result read_reply(uint16_t type, int status, const uint8_t *reply, int length)
{
    if (status != ARES_SUCCESS || length < NS_HFIXEDSZ)
        return failure(status == ARES_ETIMEOUT ? "no DNS server answered in time"
                                               : "no DNS server could be reached, or would answer");
    int code = reply[3] & 0xf;
    if (code == ns_r_nxdomain)
        return (lookup_result){.outcome = LOOKUP_NO_SUCH_NAME, .ttl = BRIEF_TTL};
    if (code != ns_r_noerror)
        return failure("the DNS server reported an error");
    if (type == DNS_TYPE_A)
        return read_addresses(reply, length);
    bool has_records = reply[6] || reply[7];
    return (lookup_result){.ttl = BRIEF_TTL,
                           .message = has_records ? reply : NULL,
                           .length = has_records ? (size_t)length : 0};
}

static void remember(struct answer *answer, uint32_t address, int64_t seen_ms)
{
    lookup_result *result = &answer->result;
    if (result->recent_count == PD_COUNT(result->recent) ||
        address_is_among(address, result->recent, result->recent_count))
        return;
    answer->seen_ms[result->recent_count] = seen_ms;
    result->recent[result->recent_count++] = address;
}

/* A guest may still hold an address from an earlier answer, where a name has many. */
static struct answer *make_answer(const lookup_result *result, const struct answer *former)
{
    int64_t now = pd_monotonic_ms();
    struct answer *answer = pd_alloc(sizeof *answer + result->length);
    answer->result = *result;
    answer->expires_ms = now + 1000 * (int64_t)result->ttl;
    if (result->message)
        answer->result.message = memcpy(answer->message, result->message, result->length);
    for (size_t i = 0; i < result->count; i++)
        remember(answer, result->addresses[i], now);
    for (size_t i = 0; former && i < former->result.recent_count; i++)
        if (now - former->seen_ms[i] < RECENT_MS)
            remember(answer, former->result.recent[i], former->seen_ms[i]);
    return answer;
}

static void take_reply(void *user, int status, int timeouts, unsigned char *reply, int length)
{
    (void)timeouts;
    pd_autofree struct query *query = user;
    resolver *names = query->names;
    lookup_result result = read_reply(query->type, status, reply, length);
    pd_autofree struct answer *answer =
        make_answer(&result, cache_get(&names->answers, query->key));
    pd_map_remove(&names->queries, query->key);
    PD_LIST_EACH (node, &query->waiting)
        settle(PD_CONTAINER(node, lookup, link), &answer->result);
    if (result.outcome != LOOKUP_FAILED && result.length <= MAX_CACHED_MESSAGE)
        cache_put(&names->answers, query->key, pd_take(answer));
}

/* With an id of our own, because c-ares falls back on rand() where there is no /dev/urandom. */
static void send_query(struct query *query, const char *host)
{
    uint16_t id;
    pd_random_bytes(&id, sizeof id);
    unsigned char *message;
    int length;
    int status = ares_create_query(host, ns_c_in, query->type, id, 1, &message, &length, 0);
    if (status != ARES_SUCCESS) {
        take_reply(query, status, 0, NULL, 0);
        return;
    }
    ares_send(query->names->channel, message, length, take_reply, query);
    ares_free_string(message);
}

static void ask(resolver *names, const char *key, const char *host, uint16_t type, lookup *asked)
{
    asked->deadline = pd_timer_new(names->loop, give_up, asked);
    pd_timer_start(asked->deadline, LOOKUP_MS);
    struct query *query = pd_map_get(&names->queries, key);
    if (query) {
        pd_list_append(&query->waiting, &asked->link);
        return;
    }
    query = pd_new(struct query);
    *query = (struct query){.names = names, .type = type};
    pd_text_copy(query->key, sizeof query->key, key);
    pd_list_init(&query->waiting);
    pd_list_append(&query->waiting, &asked->link);
    if (names->queries.count == 0)
        pd_timer_start(names->tick, TICK_MS);
    pd_map_put(&names->queries, key, query);
    send_query(query, host);
}

static bool find_static(const pd_policy *policy, const char *host, uint16_t type,
                        lookup_result *result)
{
    uint32_t address = policy ? pd_policy_static_host(policy, host) : 0;
    if (!address && strcmp(host, "localhost") == 0)
        address = INADDR_LOOPBACK;
    size_t count = type == DNS_TYPE_A;
    *result = (lookup_result){.ttl = STATIC_TTL,
                              .addresses = {address},
                              .count = count,
                              .recent = {address},
                              .recent_count = count};
    return address != 0;
}

/* Returns false if only a server can tell. */
static bool answer_at_once(resolver *names, const char *key, lookup_result *result)
{
    const struct answer *known = cache_get(&names->answers, key);
    int64_t left_ms = known ? known->expires_ms - pd_monotonic_ms() : 0;
    if (left_ms > 0) {
        *result = known->result;
        result->ttl = (uint32_t)((left_ms + 999) / 1000);
    } else if (!names->has_servers) {
        *result = failure("the host has no DNS server; the operator can name one in the "
                          "egress-gateway's setting dns.resolvers");
    } else if (names->queries.count >= MAX_QUERIES) {
        *result = failure("too many lookups wait for the DNS server");
    } else {
        return false;
    }
    return true;
}

lookup *lookup_start(resolver *names, const pd_policy *policy, const char *host, uint16_t type,
                     lookup_done *done, void *user)
{
    lookup *asked = pd_new(lookup);
    *asked = (lookup){.done = done, .user = user};
    pd_list_init(&asked->link);
    pd_task_init(&asked->finish, names->loop, finish, asked);
    char key[KEY_SIZE];
    pd_assert(pd_text_format(key, sizeof key, "%s %u", host, type));
    lookup_result result;
    if (find_static(policy, host, type, &result) || answer_at_once(names, key, &result))
        settle(asked, &result);
    else
        ask(names, key, host, type, asked);
    return asked;
}
