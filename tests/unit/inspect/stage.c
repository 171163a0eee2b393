#include "tests/unit/inspect/stage.h"

#include <net/if.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/http/tls.h"
#include "common/json/json.h"
#include "common/message/message.h"
#include "common/pki/pki.h"
#include "common/policy/match.h"
#include "services/egress-gateway/base/logbook.h"
#include "services/egress-gateway/base/meters.h"
#include "services/egress-gateway/base/purse.h"
#include "services/egress-gateway/credentials/keyring.h"
#include "tests/unit/quotes.h"

enum { PATIENCE_MS = 60000, TICK_MS = 2, HTTP_PORT = 80, HTTPS_PORT = 443 };

struct backstage {
    pd_timer *tick;
    int64_t give_up_ms;
    pd_credential authority;
    SSL_CTX *tls;
    int listener;
    pd_watch *listening;
    pd_http_server *server;
    size_t arrivals_seen;

    uplink *gateway;
    pd_buffer questions; /* their ids */
    pd_buffer steps;     /* pointers to the messages of holds */
    pd_buffer entries;   /* pointers */
    resolver *names;
    inspector *shared;

    pd_http_client *client;
    pd_http_attempt *attempts[MAX_CALLS];
    bool attempts_http2[MAX_CALLS];
    size_t attempt_count;
    pd_http_call *calls[MAX_CALLS];
    size_t call_count;
};

static void ignore(void *user)
{
    (void)user;
}

bool stage_isolate(void)
{
    if (unshare(CLONE_NEWNET) < 0) {
        print_message("skipped: a network namespace needs root\n");
        return false;
    }
    pd_autoclose int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    pd_assert(ioctl(fd, SIOCSIFFLAGS, &loopback) == 0);
    return true;
}

static void *decode(stage *s, const ProtobufCMessageDescriptor *type, const char *text)
{
    return quoted_message(type, text, &s->arena);
}

void set_policy(stage *s, const char *rules, const char *opened)
{
    char *text = pd_arena_format(&s->arena,
                                 "{'policy': {'rules': [%s], 'secrets': ['token']}, 'grant': {"
                                 "'openRanges': [{'cidr': '%s'}], "
                                 "'staticHosts': {'a.test': '127.0.0.1', 'c.test': '127.0.0.1'}}}",
                                 rules, opened);
    pd_error err;
    pd_policy *policy = pd_policy_compile(
        decode(s, &paddock__v1__effective_policy__descriptor, text), NULL, 0, &err);
    if (!policy)
        fail_msg("%s", err.message);
    pd_policy_free((pd_policy *)s->box.policy);
    s->box.policy = policy;
    keyring_review(s->box.secrets);
    for (size_t i = 0; i < s->guest_count; i++)
        if (s->guests[i].inspected)
            inspection_review(s->guests[i].inspected);
}

static void hear_proxy(void *user, const Paddock__Internal__V1__ProxyToGateway *message)
{
    stage *s = user;
    if (message->kind_case == PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_HOLD) {
        void *copy = pd_message_copy(&s->arena, &message->base);
        pd_buffer_append(&s->rest->steps, &copy, sizeof copy);
        return;
    }
    if (message->kind_case != PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_LOG) {
        pd_buffer_append(&s->rest->questions, &message->id, sizeof message->id);
        return;
    }
    for (size_t i = 0; i < message->log->n_entries; i++) {
        void *entry = pd_message_copy(&s->arena, &message->log->entries[i]->base);
        pd_buffer_append(&s->rest->entries, &entry, sizeof entry);
    }
}

static void answer_questions(stage *s)
{
    static const char lease[] =
        "{'secrets': {'secrets': [{'value': {'token': '" TOKEN "'}, 'secret': {'id': 's', "
        "'name': 'token', 'kind': 'SECRET_KIND_TOKEN', 'version': 1, 'placeholder': '" PLACEHOLDER
        "', 'binding': {'hosts': ['a.test'], 'queryParameters': ['key']}}}]}}";
    for (pd_buffer *ids = &s->rest->questions; ids->length > 0;) {
        const char *text = s->broker_down ? "{'failure': {'code': 14, 'message': 'no broker'}}"
                           : s->revoked   ? "{'secrets': {}}"
                                          : lease;
        Paddock__Internal__V1__GatewayToProxy *reply =
            decode(s, &paddock__internal__v1__gateway_to_proxy__descriptor,
                   pd_arena_strdup(&s->arena, text));
        memcpy(&reply->id, ids->data, sizeof reply->id);
        pd_buffer_consume(ids, sizeof reply->id);
        uplink_deliver(s->rest->gateway, reply);
    }
}

static void answer_steps(stage *s)
{
    for (pd_buffer *steps = &s->rest->steps; steps->length > 0;) {
        const Paddock__Internal__V1__ProxyToGateway *message;
        memcpy(&message, steps->data, sizeof(void *));
        pd_buffer_consume(steps, sizeof(void *));
        const ProtobufCMessageDescriptor *type =
            &paddock__internal__v1__gateway_to_proxy__descriptor;
        Paddock__Internal__V1__GatewayToProxy *reply = decode(s, type, "{'hold': {}}");
        pd_code code = s->governor(s, message->hold, reply->hold);
        if (code)
            reply = decode(s, type, pd_arena_format(&s->arena, "{'failure': {'code': %d}}", code));
        reply->id = message->id;
        uplink_deliver(s->rest->gateway, reply);
    }
}

const log_entry *logged(stage *s)
{
    pd_buffer *entries = &s->rest->entries;
    for (logbook_flush(s->box.logbook); entries->length == 0; logbook_flush(s->box.logbook))
        turn(s);
    void *entry;
    memcpy(&entry, entries->data, sizeof entry);
    pd_buffer_consume(entries, sizeof entry);
    return entry;
}

static void hold(void *user, pd_http_exchange *exchange)
{
    stage *s = user;
    assert_true(s->held_count < MAX_CALLS);
    s->held[s->held_count++] = exchange;
}

static void accept_connection(void *user)
{
    stage *s = user;
    int fd = accept4(s->rest->listener, NULL, NULL, SOCK_CLOEXEC);
    SSL *ssl = s->secure ? SSL_new(s->rest->tls) : NULL;
    if (ssl)
        SSL_set_accept_state(ssl);
    s->accepted_count++;
    pd_http_serve(s->rest->server, pd_socket_new(s->loop, fd, ssl, ignore, NULL), s->secure, ignore,
                  s);
}

static char *memory_file(const char *text, int *fd, pd_arena *arena)
{
    *fd = memfd_create("pem", MFD_CLOEXEC);
    assert_int_equal(pd_write_all(*fd, text, strlen(text), NULL), 0);
    return pd_arena_format(arena, "/proc/self/fd/%d", *fd);
}

static void start_server(stage *s)
{
    struct backstage *rest = s->rest;
    pd_autocredential pd_credential identity = {0};
    pd_error err;
    assert_ok(pd_pki_issue(&rest->authority, (const char *[]){"a.test", NULL},
                           (pd_validity){0, INT32_MAX}, &identity, &err),
              &err);
    pd_autoclose int cert_fd, key_fd;
    rest->tls = pd_tls_server_context(memory_file(identity.certificate, &cert_fd, &s->arena),
                                      memory_file(identity.key, &key_fd, &s->arena), &err);
    if (s->server_http1_only)
        SSL_CTX_set_alpn_select_cb(rest->tls, NULL, NULL);
    const pd_http_server_options options = {
        .head_timeout_ms = PATIENCE_MS,
        .idle_timeout_ms = PATIENCE_MS,
        .send_timeout_ms = PATIENCE_MS,
        .max_unsent = SIZE_MAX,
        .handler_continues = true,
        .handler = hold,
    };
    rest->server = pd_http_server_new(s->loop, &options, &err);

    struct sockaddr_in address = {
        AF_INET, htons(s->secure ? HTTPS_PORT : HTTP_PORT), {htonl(INADDR_LOOPBACK)}};
    rest->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(rest->listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    assert_int_equal(bind(rest->listener, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(rest->listener, SOMAXCONN), 0);
    rest->listening = pd_watch_new(s->loop, rest->listener, accept_connection, s, &err);
    pd_watch_want(rest->listening, !s->server_deaf, false);
}

static void end_inspection(void *user)
{
    guest_connection *guest = user;
    inspection_free(pd_take(guest->inspected));
}

/* TLS with the guest is the proxy's business, so here it is only claimed. */
static pd_socket *connect_guest(stage *s)
{
    if (!s->rest->server)
        start_server(s);
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds), 0);
    assert_true(s->guest_count < MAX_GUESTS);
    guest_connection *guest = &s->guests[s->guest_count++];
    const inspection_start start = {
        .owner = &s->box,
        .socket = pd_socket_new(s->loop, fds[0], NULL, ignore, NULL),
        .secure = s->secure,
        .server_name = s->secure ? s->host : NULL,
        .destination = s->destination ? s->destination : pd_stand_in_address(s->host),
        .port = s->secure ? HTTPS_PORT : HTTP_PORT,
        .ended = end_inspection,
        .user = guest,
    };
    guest->inspected = inspection_new(s->rest->shared, &start);
    return pd_socket_new(s->loop, fds[1], NULL, ignore, NULL);
}

pd_socket *send_raw(stage *s, const char *bytes)
{
    pd_socket *socket = connect_guest(s);
    pd_buffer_append_text(&socket->output, bytes);
    return s->guests[s->guest_count - 1].raw = socket;
}

static void *note_attempt(void *user, pd_http_attempt *attempt, bool http2)
{
    struct backstage *rest = user;
    rest->attempts_http2[rest->attempt_count] = http2;
    return rest->attempts[rest->attempt_count++] = attempt;
}

pd_http_call *call(stage *s, pd_http_request request)
{
    static const pd_http_header none[] = {{0}};
    struct backstage *rest = s->rest;
    const pd_http_client_options options = {
        .secure = s->secure,
        .http2 = s->guest_http2,
        .max_connections = MAX_CALLS,
        .idle_timeout_ms = PATIENCE_MS,
        .connect = note_attempt,
        .cancel = ignore,
        .user = rest,
    };
    if (!rest->client)
        rest->client = pd_http_client_new(s->loop, &options);
    request.method = request.method ? request.method : request.has_body ? "POST" : "GET";
    request.authority = request.authority ? request.authority : s->host;
    request.target = request.target ? request.target : "/";
    request.headers = request.headers ? request.headers : none;
    request.content_length = request.content_length ? request.content_length : -1;
    pd_http_request *kept = pd_arena_new(&s->arena, pd_http_request);
    *kept = request;
    assert_true(rest->call_count < MAX_CALLS);
    return rest->calls[rest->call_count++] = pd_http_call_start(rest->client, kept);
}

void cancel_calls(stage *s)
{
    while (s->rest->call_count > 0)
        pd_http_call_free(s->rest->calls[--s->rest->call_count]);
}

void turn(stage *s)
{
    struct backstage *rest = s->rest;
    if (pd_monotonic_ms() > rest->give_up_ms)
        fail_msg("what the test waits for has not happened");
    answer_questions(s);
    answer_steps(s);
    while (rest->attempt_count > 0) {
        size_t last = --rest->attempt_count;
        pd_http_connected(rest->attempts[last], connect_guest(s), rest->attempts_http2[last], 0);
    }
    for (size_t i = 0; i < s->guest_count; i++)
        if (s->guests[i].raw)
            pd_socket_flush(s->guests[i].raw);
    pd_timer_start(rest->tick, TICK_MS);
    pd_loop_turn(s->loop);
}

int stage_setup(void **state)
{
    stage *s = *state = pd_new(stage);
    struct backstage *rest = pd_new(struct backstage);
    *s = (stage){.secure = true, .host = "a.test", .loop = pd_loop_new(), .rest = rest};
    rest->listener = -1;
    rest->tick = pd_timer_new(s->loop, ignore, NULL);
    rest->give_up_ms = pd_monotonic_ms() + PATIENCE_MS;
    rest->gateway = uplink_new(s->loop, hear_proxy, s);
    rest->shared = inspector_new(s->loop);
    pd_error err;
    rest->names = resolver_new(s->loop, &err);
    s->box = (sandbox){
        .loop = s->loop,
        .id = "box",
        .dialer = dialer_new(rest->names),
        .gateway = rest->gateway,
        .purse = purse_new(s->loop, "box", rest->gateway, ignore, NULL),
        .logbook = logbook_new(s->loop, "box", rest->gateway, NULL),
    };
    s->box.meters = meters_new(s->box.purse);
    s->box.secrets = keyring_new(&s->box, rest->gateway);

    assert_ok(pd_pki_new_authority("test", (pd_validity){0, INT32_MAX}, &rest->authority, &err),
              &err);
    Paddock__Internal__V1__GatewayToProxy__Configure settings =
        PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__CONFIGURE__INIT;
    settings.trusted_cas = rest->authority.certificate;
    assert_ok(dialer_configure(s->box.dialer, &settings, &err), &err);
    set_policy(s, ALLOW_BOTH, LOOPBACK);
    return 0;
}

int stage_teardown(void **state)
{
    pd_autofree stage *s = *state;
    pd_autofree struct backstage *rest = s->rest;
    for (size_t i = 0; i < s->guest_count; i++) {
        inspection_free(s->guests[i].inspected);
        pd_socket_free(s->guests[i].raw);
    }
    cancel_calls(s);
    pd_http_client_free(rest->client);
    for (size_t i = 0; i < s->held_count; i++)
        if (s->held[i])
            pd_http_abort(s->held[i]);
    pd_watch_free(rest->listening);
    pd_close(&rest->listener);
    pd_http_server_free(rest->server);
    SSL_CTX_free(rest->tls);
    inspector_free(rest->shared);
    keyring_free(s->box.secrets);
    logbook_free(s->box.logbook);
    meters_free(s->box.meters);
    purse_free(s->box.purse);
    dialer_free(s->box.dialer);
    resolver_free(rest->names);
    uplink_free(rest->gateway);
    pd_policy_free((pd_policy *)s->box.policy);
    pd_credential_done(&rest->authority);
    pd_buffer_done(&rest->questions);
    pd_buffer_done(&rest->steps);
    pd_buffer_done(&rest->entries);
    pd_timer_free(rest->tick);
    pd_loop_free(s->loop);
    pd_arena_done(&s->arena);
    return 0;
}

pd_http_exchange *arrival(stage *s)
{
    until(s, s->held_count > s->rest->arrivals_seen);
    return s->held[s->rest->arrivals_seen++];
}

static void forget(stage *s, const pd_http_exchange *exchange)
{
    for (size_t i = 0; i < s->held_count; i++)
        if (s->held[i] == exchange)
            s->held[i] = NULL;
}

void release(stage *s, pd_http_exchange *exchange, void (*end)(pd_http_exchange *))
{
    forget(s, exchange);
    end(exchange);
}

void answer(stage *s, pd_http_exchange *exchange, const char *body)
{
    forget(s, exchange);
    pd_http_reply(exchange, 200, "text/plain", body, strlen(body));
}

void send_text(pd_stream *stream, const char *text)
{
    pd_buffer bytes = {0};
    pd_buffer_append_text(&bytes, text);
    pd_stream_send_bytes(stream, &bytes);
}

static const char *read_up_to(stage *s, pd_stream *stream, size_t size)
{
    pd_autobuffer pd_buffer text = {0};
    pd_autobuffer pd_buffer piece = {0};
    while (text.length < size) {
        pd_stream_event event = pd_stream_receive_bytes(stream, &piece);
        if (event == PD_STREAM_MESSAGE)
            pd_buffer_append(&text, piece.data, piece.length);
        else if (event == PD_STREAM_WAIT)
            turn(s);
        else
            break;
    }
    return pd_arena_strdup(&s->arena, pd_buffer_text(&text));
}

void expect_text(stage *s, pd_stream *stream, const char *text)
{
    assert_string_equal(read_up_to(s, stream, strlen(text)), text);
}

const char *read_all(stage *s, pd_stream *stream)
{
    return read_up_to(s, stream, SIZE_MAX);
}

void expect_response(stage *s, pd_http_call *made, int status, const char *part)
{
    const char *body = read_all(s, made->body);
    if (pd_stream_status(made->body)->code != PD_OK)
        fail_msg("the call failed: %s", pd_stream_status(made->body)->message);
    assert_contains(body, part);
    assert_int_equal(made->status, status);
}

void expect_raw(stage *s, pd_socket *socket, const char *part)
{
    until(s, socket->closed || strstr(pd_buffer_text(&socket->input), part));
    assert_contains(pd_buffer_text(&socket->input), part);
}
