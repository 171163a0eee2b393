#include "tests/unit/proxy/rig.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "services/egress-gateway/base/address.h"
#include "services/egress-gateway/proxy/dns_message.h"
#include "services/egress-gateway/proxy/launch.h"
#include "tests/unit/daemon.h"
#include "tests/unit/proxy/samples.h"

enum { PATIENCE_MS = 30000, LONG_LEASE_MS = 600000 };

typedef Paddock__Internal__V1__GatewayToProxy order;
typedef Paddock__Internal__V1__ProxyToGateway report;

static size_t find_addresses(const char *name, uint32_t addresses[3])
{
    static const struct {
        const char *pattern, *address;
    } zone[] = {
        {"a.test", ADDRESS_A},          {"*.wild.test", ADDRESS_A},    {"b.test", ADDRESS_B},
        {"inner.test", ADDRESS_CLOSED}, {"many.test", ADDRESS_CLOSED}, {"many.test", ADDRESS_B},
        {"many.test", ADDRESS_A},
    };
    size_t count = 0;
    for (size_t i = 0; i < PD_COUNT(zone); i++)
        if (fnmatch(zone[i].pattern, name, 0) == 0)
            address_parse(zone[i].address, &addresses[count++]);
    return count;
}

static void serve_dns(void *user)
{
    static const char text_record[] = "\xc0\x0c\0\x10\0\x01\0\0\0\x3c\0\x06\x05hello";
    struct rig *rig = user;
    uint8_t message[512];
    struct sockaddr_in peer;
    socklen_t size = sizeof peer;
    ssize_t length =
        recvfrom(rig->dns_fd, message, sizeof message, 0, (struct sockaddr *)&peer, &size);
    dns_query query;
    pd_assert(length > 0 && dns_query_parse(message, (size_t)length, &query) == ns_r_noerror);
    /* Nothing but the question may have left. */
    pd_assert((size_t)length == NS_HFIXEDSZ + query.question_size);
    uint32_t addresses[3];
    size_t count = find_addresses(query.name, addresses);
    pd_autobuffer pd_buffer reply = {0};
    dns_reply_write(&query, count ? ns_r_noerror : ns_r_nxdomain, addresses,
                    query.type == ns_t_a ? count : 0, 300, sizeof message, &reply);
    if (count && query.type == ns_t_txt) {
        reply.data[7] = 1;
        pd_buffer_append(&reply, text_record, sizeof text_record - 1);
    }
    PD_LOCK(&rig->monitor);
    pd_buffer_printf(&rig->queries, "%s\n", query.name);
    sendto(rig->dns_fd, reply.data, reply.length, 0, (struct sockaddr *)&peer, size);
}

static pd_validity today(void)
{
    return (pd_validity){pd_wall_ms() / 1000 - 3600, pd_wall_ms() / 1000 + 86400};
}

static void certify(struct rig *rig, const report *question)
{
    pd_autoarena pd_arena arena = {0};
    pd_validity life = today();
    if (rig->next_life_s)
        life.until = pd_wall_ms() / 1000 + rig->next_life_s;
    rig->next_life_s = 0;
    rig->certificates++;
    pd_autofree char *certificate =
        pd_pki_delegate(&rig->root, "day", question->issue_certificate->public_key, life, NULL);
    order *answer =
        quoted_message(&paddock__internal__v1__gateway_to_proxy__descriptor,
                       rig->broker_is_down ? "{'failure': {'code': 14, 'message': 'no broker'}}"
                                           : "{'certificate': {}}",
                       &arena);
    answer->id = question->id;
    if (!rig->broker_is_down)
        answer->certificate->certificate = certificate;
    pd_link_send(rig->link, &answer->base, NULL, 0);
}

/* Just what is needed, so that every byte takes the slow way. */
static void grant_share(struct rig *rig, const report *question)
{
    pd_autoarena pd_arena arena = {0};
    const Paddock__Internal__V1__Draw *draw = question->draw_share->draw;
    pd_amounts granted = pd_amounts_of(draw->needed);
    PD_EACH_COST (cost) {
        rig->spent.of[cost] -= pd_amounts_of(draw->unused).of[cost];
        granted.of[cost] = PD_MIN(granted.of[cost], rig->limits.of[cost] - rig->spent.of[cost]);
        rig->spent.of[cost] += granted.of[cost];
    }
    order *answer = quoted_message(&paddock__internal__v1__gateway_to_proxy__descriptor,
                                   "{'share': {}}", &arena);
    answer->id = question->id;
    answer->share->granted = pd_amounts_describe(granted, &arena);
    pd_link_send(rig->link, &answer->base, NULL, 0);
}

static void write_down(struct rig *rig, const Paddock__V1__EgressLogEntry *entry)
{
    pd_buffer_printf(
        &rig->log, "%s %s %s:%u %s %llu/%llu %s\n",
        protobuf_c_enum_descriptor_get_value(&paddock__v1__verdict__descriptor, entry->verdict)
            ->name,
        protobuf_c_enum_descriptor_get_value(&paddock__v1__protocol__descriptor, entry->protocol)
            ->name,
        entry->host, entry->port, entry->address, (unsigned long long)entry->sent_bytes,
        (unsigned long long)entry->received_bytes, entry->detail);
}

static void received(void *user, ProtobufCMessage *incoming, int *fds, size_t fd_count)
{
    (void)fds, (void)fd_count;
    struct rig *rig = user;
    const report *message = (const report *)incoming;
    PD_LOCK(&rig->monitor);
    if (message->kind_case == PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_DONE)
        rig->confirmed = message->id;
    if (message->kind_case == PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_ISSUE_CERTIFICATE)
        certify(rig, message);
    if (message->kind_case == PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_DRAW_SHARE)
        grant_share(rig, message);
    if (message->kind_case == PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_LOG)
        for (size_t i = 0; i < message->log->n_entries; i++)
            write_down(rig, message->log->entries[i]);
    pd_monitor_notify(&rig->monitor);
}

static void closed(void *user, const pd_error *cause)
{
    (void)user;
    print_error("the proxy is gone: %s\n", cause->message);
}

static void *run(void *loop)
{
    pd_loop_run(loop);
    return NULL;
}

static pid_t start_proxy(int link_fd)
{
    pd_autofree char *path = pd_sibling_program("../bin/" PROXY_PROGRAM);
    pd_autoclose int program = open(path, O_PATH | O_CLOEXEC);
    const struct passwd *nobody = getpwnam("nobody");
    assert_true(program > PROXY_LINK_FD && nobody);
    pid_t pid = fork();
    if (pid > 0)
        return pid;
    if (dup2(link_fd, PROXY_LINK_FD) >= 0 && setgroups(0, NULL) == 0 &&
        setgid(nobody->pw_gid) == 0 && setuid(nobody->pw_uid) == 0)
        fexecve(program, (char *[]){PROXY_PROGRAM, NULL}, (char *[]){NULL});
    _exit(127);
}

int rig_start(void **state)
{
    static const pd_link_handlers handlers = {&paddock__internal__v1__proxy_to_gateway__descriptor,
                                              received, closed};
    if (!world_exists())
        return 0;
    struct rig *rig = *state = pd_new(struct rig);
    pd_error err;
    int pair[2];
    assert_ok(pd_pki_new_root("root", today(), &rig->root, &err), &err);
    assert_ok(pd_pki_new_authority("outside", today(), &rig->outside_ca, &err), &err);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair), 0);
    rig->proxy = start_proxy(pair[1]);
    pd_close(&pair[1]);
    pd_monitor_init(&rig->monitor);
    rig->loop = pd_loop_new();
    rig->link = pd_link_new(rig->loop, pair[0], &handlers, rig, &err);
    rig->dns_fd = outside_datagrams("203.0.113.53", 53);
    rig->dns = pd_watch_new(rig->loop, rig->dns_fd, serve_dns, rig, &err);
    pd_watch_want(rig->dns, true, false);
    assert_int_equal(pthread_create(&rig->thread, NULL, run, rig->loop), 0);
    rig_configure(rig, "{}");
    rig_attach(rig);
    return 0;
}

int rig_stop(void **state)
{
    pd_autofree struct rig *rig = *state;
    if (!rig)
        return 0;
    pd_loop_stop(rig->loop);
    pthread_join(rig->thread, NULL);
    pd_link_free(rig->link);
    pd_watch_free(rig->dns);
    pd_close(&rig->dns_fd);
    pd_loop_free(rig->loop);
    pd_monitor_done(&rig->monitor);
    pd_buffer_done(&rig->queries);
    pd_buffer_done(&rig->log);
    pd_credential_done(&rig->root);
    pd_credential_done(&rig->outside_ca);
    return daemon_stop(rig->proxy, 0);
}

struct rig *rig_of(void **state)
{
    if (!*state) {
        print_message("skipped: only root can make network namespaces\n");
        skip();
    }
    return *state;
}

struct parcel {
    pd_link *link;
    const order *message;
    const int *fds;
};

static void hand_over(void *user)
{
    const struct parcel *parcel = user;
    pd_link_send(parcel->link, &parcel->message->base, parcel->fds, parcel->fds ? 3 : 0);
}

static order *make_order(const char *json, pd_arena *arena)
{
    return quoted_message(&paddock__internal__v1__gateway_to_proxy__descriptor, json, arena);
}

static void update(struct rig *rig, order *message)
{
    message->id = ++rig->updates;
    pd_loop_call(rig->loop, hand_over, &(struct parcel){rig->link, message});
    int64_t deadline = pd_monotonic_ms() + PATIENCE_MS;
    bool confirmed = false;
    while (!confirmed && pd_monotonic_ms() < deadline) {
        PD_LOCK(&rig->monitor);
        if (!(confirmed = rig->confirmed == message->id))
            pd_monitor_wait_until(&rig->monitor, deadline);
    }
    assert_true(confirmed);
}

static void command(struct rig *rig, const order *message, const int *fds)
{
    pd_autoarena pd_arena arena = {0};
    pd_loop_call(rig->loop, hand_over, &(struct parcel){rig->link, message, fds});
    update(rig, make_order("{'update': {}}", &arena));
}

void rig_configure(struct rig *rig, const char *json)
{
    pd_autoarena pd_arena arena = {0};
    order *message = make_order(pd_arena_format(&arena, "{'configure': %s}", json), &arena);
    message->configure->resolv_conf = "search corp.test\nnameserver 203.0.113.53\n";
    message->configure->trusted_cas = rig->outside_ca.certificate;
    command(rig, message, NULL);
}

void rig_update(struct rig *rig, const char *json, int64_t lease_ms)
{
    pd_autoarena pd_arena arena = {0};
    order *message = make_order(
        pd_arena_format(&arena, "{'update': {'sandboxes': [{'sandboxId': 'one', 'policy': %s}]}}",
                        json ? json : "null"),
        &arena);
    if (json) {
        PD_LOCK(&rig->monitor);
        rig->limits = pd_budget_limits(message->update->sandboxes[0]->policy->budget);
    }
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    message->update->lease_end_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000 + lease_ms;
    update(rig, message);
}

void rig_policy(struct rig *rig, const char *json)
{
    rig_update(rig, json, LONG_LEASE_MS);
}

void rig_attach(struct rig *rig)
{
    pd_autoarena pd_arena arena = {0};
    int fds[3];
    world_open_capture(fds);
    command(rig, make_order("{'attach': {'sandboxId': 'one'}}", &arena), fds);
    for (size_t i = 0; i < PD_COUNT(fds); i++)
        pd_close(&fds[i]);
}

void rig_detach(struct rig *rig)
{
    pd_autoarena pd_arena arena = {0};
    command(rig, make_order("{'detach': {'sandboxId': 'one'}}", &arena), NULL);
}

void rig_set_broker_down(struct rig *rig, bool down)
{
    PD_LOCK(&rig->monitor);
    rig->broker_is_down = down;
}

void rig_shorten_next_certificate(struct rig *rig, int64_t seconds)
{
    PD_LOCK(&rig->monitor);
    rig->next_life_s = seconds;
}

size_t rig_certificates(struct rig *rig)
{
    PD_LOCK(&rig->monitor);
    return rig->certificates;
}

static size_t count_lines(struct rig *rig, pd_buffer *lines, const char *pattern)
{
    PD_LOCK(&rig->monitor);
    pd_autofree char *copy = pd_strdup(pd_buffer_text(lines));
    size_t count = 0;
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
        count += *line && fnmatch(pattern, line, 0) == 0;
    return count;
}

size_t rig_queries(struct rig *rig, const char *part)
{
    pd_autofree char *pattern = pd_format("*%s*", part);
    return count_lines(rig, &rig->queries, pattern);
}

void rig_expect_log(struct rig *rig, const char *pattern)
{
    int64_t deadline = pd_monotonic_ms() + PATIENCE_MS;
    for (; count_lines(rig, &rig->log, pattern) == 0; pd_sleep_ms(10))
        if (pd_monotonic_ms() > deadline)
            fail_msg("no line is like '%s' in:\n%s", pattern, pd_buffer_text(&rig->log));
}
