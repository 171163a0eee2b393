#include "tests/contract/outside.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/lock.h"
#include "common/confine/child.h"
#include "common/json/json.h"
#include "common/local/link.h"
#include "paddock/internal/v1/proxy.pb-c.h"
#include "services/egress-gateway/proxy/launch.h"
#include "tests/contract/mock_server.h"

#define SERVER_ADDRESS "203.0.113.10"
#define SANDBOX_ID "contract"
#define PROXY_UID 61999
#define DAY_SECONDS 86400

typedef Paddock__Internal__V1__ProxyToGateway proxy_message;

struct outside {
    pd_arena arena;
    pd_credential interception, public_root;
    const trust_kit *kit;
    mock_server *server;
    pid_t proxy;
    pd_loop *loop; /* on `gateway` */
    pthread_t gateway;
    pd_link *link;
    pd_monitor monitor;
    pd_buffer log;
};

static outside *current;

static pd_validity today(void)
{
    int64_t now = pd_wall_ms() / 1000;
    return (pd_validity){now - DAY_SECONDS, now + DAY_SECONDS};
}

/* Takes a GatewayToProxy in JSON. */
static void tell(outside *world, json_t *value, const egress_sockets *sockets)
{
    pd_autoarena pd_arena arena = {0};
    ProtobufCMessage *message;
    pd_assert(pd_json_to_message(&paddock__internal__v1__gateway_to_proxy__descriptor, value,
                                 PD_JSON_REFUSE_UNKNOWN, &arena, &message, NULL) == 0);
    json_decref(value);
    pd_link_send(world->link, message, sockets ? sockets->fds : NULL,
                 sockets ? EGRESS_SOCKET_COUNT : 0);
}

static void give_policy(outside *world, const egress_sockets *sockets)
{
    tell(world,
         json_pack("{s:{s:[s], s:s, s:{s:i, s:i, s:i}}}", "configure", "resolvers", "127.0.0.1:53",
                   "trustedCas", world->public_root.certificate, "defaultLimits", "connections",
                   100, "connectionsPerSecond", 100, "bytesPerSecond", 100000000),
         NULL);
    tell(world, json_pack("{s:{s:s}}", "attach", "sandboxId", SANDBOX_ID), sockets);

    json_t *policy =
        json_pack("{s:[{s:[s,s]}, {s:[s], s:s}], s:[s]}", "rules", "hosts", OPEN_HOST, KEYED_HOST,
                  "hosts", PINNED_HOST, "protocol", "PROTOCOL_TLS", "secrets", SECRET_NAME);
    json_t *grant = json_pack("{s:{s:s, s:s, s:s}}", "staticHosts", OPEN_HOST, SERVER_ADDRESS,
                              KEYED_HOST, SERVER_ADDRESS, PINNED_HOST, SERVER_ADDRESS);
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    tell(world,
         json_pack("{s:i, s:{s:[{s:s, s:{s:o, s:o}}], s:I}}", "id", 1, "update", "sandboxes",
                   "sandboxId", SANDBOX_ID, "policy", "policy", policy, "grant", grant,
                   "leaseEndMs", (json_int_t)(now.tv_sec + DAY_SECONDS) * 1000),
         NULL);
}

static void lease_secret(outside *world, json_int_t id)
{
    json_t *secret =
        json_pack("{s:s, s:s, s:s, s:i, s:{s:[s]}}", "id", "one", "name", SECRET_NAME, "kind",
                  "SECRET_KIND_TOKEN", "version", 1, "binding", "hosts", KEYED_HOST);
    json_object_set_new(secret, "placeholder", json_string(SECRET_PLACEHOLDER));
    tell(world,
         json_pack("{s:I, s:{s:[{s:o, s:{s:s}}]}}", "id", id, "secrets", "secrets", "secret",
                   secret, "value", "token", SECRET_VALUE),
         NULL);
}

static void certify(outside *world, json_int_t id, const char *public_key)
{
    pd_autofree char *certificate =
        pd_pki_delegate(&world->interception, "The suite's proxy", public_key, today(), NULL);
    tell(world, json_pack("{s:I, s:{s:s}}", "id", id, "certificate", "certificate", certificate),
         NULL);
}

static void note(outside *world, const Paddock__V1__EgressLogEntry *entry)
{
    const ProtobufCEnumValue *verdict = protobuf_c_enum_descriptor_get_value(
        &paddock__v1__verdict__descriptor, (int)entry->verdict);
    PD_LOCK(&world->monitor);
    pd_buffer_printf(&world->log, "%s %s %u %s\t%s\n", verdict->name, entry->host, entry->status,
                     entry->n_secrets ? entry->secrets[0] : "-", entry->detail);
    pd_monitor_notify(&world->monitor);
}

static void received(void *user, ProtobufCMessage *message, int *fds, size_t fd_count)
{
    (void)fds;
    (void)fd_count;
    const proxy_message *asked = (const proxy_message *)message;
    if (asked->kind_case == PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_LEASE_SECRETS)
        lease_secret(user, (json_int_t)asked->id);
    if (asked->kind_case == PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_ISSUE_CERTIFICATE)
        certify(user, (json_int_t)asked->id, asked->issue_certificate->public_key);
    if (asked->kind_case == PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_LOG)
        for (size_t i = 0; i < asked->log->n_entries; i++)
            note(user, asked->log->entries[i]);
}

static void closed(void *user, const pd_error *cause)
{
    (void)user;
    fprintf(stderr, "The proxy has gone: %s\n", cause->message);
}

static void *run_gateway(void *loop)
{
    pd_loop_run(loop);
    return NULL;
}

/* Its one device is the loopback, which has the server's address too. */
static void enter_new_network(void)
{
    assert_int_equal(unshare(CLONE_NEWNET), 0);
    pd_autoclose int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq alias = {.ifr_name = "lo:1"};
    struct sockaddr_in address = {AF_INET, 0, {inet_addr(SERVER_ADDRESS)}};
    memcpy(&alias.ifr_addr, &address, sizeof address);
    assert_int_equal(
        ioctl(control, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}), 0);
    assert_int_equal(ioctl(control, SIOCSIFADDR, &alias), 0);
}

/* Returns the gateway's end of the link. */
static int spawn_proxy(outside *world)
{
    pd_autofree char *path = pd_sibling_program(PROXY_PROGRAM);
    int link[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link), 0);
    /* Its user may have no right to the folder that the program is in. */
    pd_autoclose int program = open(path, O_PATH | O_CLOEXEC);
    assert_true(program >= 0);
    int fds[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, [PROXY_LINK_FD] = link[1], program};
    world->proxy = fork();
    if (world->proxy == 0) {
        if (pd_child_arrange_fds(fds, PD_COUNT(fds), NULL) == 0 &&
            pd_child_drop_privileges(PROXY_UID, PROXY_UID, NULL) == 0)
            fexecve(PROXY_LINK_FD + 1, (char *[]){path, NULL}, (char *[]){NULL});
        _exit(127);
    }
    close(link[1]);
    return link[0];
}

static void make_certificates(outside *world, pd_credential *server)
{
    const char *const names[] = {OPEN_HOST, KEYED_HOST, PINNED_HOST, NULL};
    pd_error err;
    assert_ok(pd_pki_new_root("Interception", today(), &world->interception, &err), &err);
    assert_ok(pd_pki_new_authority("Public", today(), &world->public_root, &err), &err);
    assert_ok(pd_pki_issue(&world->public_root, names, today(), server, &err), &err);
    world->kit = trust_kit_make(world->interception.certificate, world->public_root.certificate,
                                &world->arena, &err);
    assert_ok(world->kit ? 0 : -1, &err);
}

outside *outside_start(guest *one)
{
    static const pd_link_handlers handlers = {&paddock__internal__v1__proxy_to_gateway__descriptor,
                                              received, closed};
    pd_auto(egress_sockets) egress_sockets *sockets = guest_open_egress(one);
    outside *world = pd_new(outside);
    pd_monitor_init(&world->monitor);
    pd_autocredential pd_credential identity = {0};
    make_certificates(world, &identity);

    become_root();
    pd_autoclose int home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    enter_new_network();
    int link = spawn_proxy(world);
    world->server = mock_server_start(&identity, SECRET_VALUE);
    assert_int_equal(setns(home, CLONE_NEWNET), 0);
    become_worker();

    world->loop = pd_loop_new();
    world->link = pd_link_new(world->loop, link, &handlers, world, NULL);
    give_policy(world, sockets);
    assert_int_equal(pthread_create(&world->gateway, NULL, run_gateway, world->loop), 0);
    return current = world;
}

int outside_stop(void **state)
{
    outside *world = pd_take(current);
    int status = 0;
    if (world) {
        pd_loop_stop(world->loop);
        pthread_join(world->gateway, NULL);
        pd_link_free(world->link);
        pd_loop_free(world->loop);
        waitpid(world->proxy, &status, 0);
        mock_server_stop(world->server);
        pd_credential_done(&world->interception);
        pd_credential_done(&world->public_root);
        pd_monitor_done(&world->monitor);
        pd_buffer_done(&world->log);
        pd_arena_done(&world->arena);
        free(world);
    }
    return guests_destroy_all(state) == 0 && status == 0 ? 0 : -1;
}

const trust_kit *outside_kit(const outside *world)
{
    return world->kit;
}

unsigned outside_request_count(const outside *world)
{
    return mock_server_request_count(world->server);
}

static const char *log_once_it_has(outside *world, const char *line)
{
    PD_LOCK(&world->monitor);
    int64_t deadline = pd_monotonic_ms() + 60000;
    while (!strstr(pd_buffer_text(&world->log), line) && pd_monotonic_ms() < deadline)
        pd_monitor_wait_until(&world->monitor, deadline);
    return text_of("%s", pd_buffer_text(&world->log));
}

void outside_await_log(outside *world, const char *line)
{
    const char *log = log_once_it_has(world, line);
    assert_contains(log, line);
}
