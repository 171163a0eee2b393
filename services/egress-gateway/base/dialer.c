#include "services/egress-gateway/base/dialer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "common/base/text.h"
#include "common/upstream/proxy.h"
#include "services/egress-gateway/base/address.h"
#include "services/egress-gateway/base/meters.h"
#include "services/egress-gateway/base/upstream_tls.h"

/* An address is given up sooner if there is another to try. */
enum { DIAL_MS = 30000, ATTEMPT_MS = 5000 };

struct dialer {
    resolver *names;
    upstream_tls *tls;
    pd_arena arena;
    pd_upstream_proxy proxy;
    pd_error fault; /* of its settings */
};

typedef enum dial_stage { DIAL_TUNNELLING, DIAL_SECURING } dial_stage;

struct dial {
    sandbox *owner;
    dial_target target;
    char host[PD_HOST_SIZE];
    bool has_place;
    pd_timer *deadline;
    pd_timer *patience; /* until it may begin, and then with each address */
    lookup *asking;
    uint32_t addresses[LOOKUP_MAX_ADDRESSES];
    size_t count;
    size_t tried;
    int fd; /* with its watch, while it connects */
    pd_watch *connecting;
    bool tunnelled;
    pd_socket *socket;
    dial_stage stage;
    dial_result result;
    char *rule;
    void (*done)(void *user, dial_result *result);
    void *user;
};

dialer *dialer_new(resolver *names)
{
    dialer *outside = pd_new(dialer);
    *outside = (dialer){.names = names, .tls = upstream_tls_new()};
    return outside;
}

void dialer_free(dialer *outside)
{
    if (!outside)
        return;
    upstream_tls_free(outside->tls);
    pd_arena_done(&outside->arena);
    free(outside);
}

int dialer_configure(dialer *outside,
                     const Paddock__Internal__V1__GatewayToProxy__Configure *settings,
                     pd_error *err)
{
    upstream_tls_trust(outside->tls, settings->trusted_cas);
    pd_arena_done(&outside->arena);
    outside->fault.code = PD_OK;
    if (pd_upstream_proxy_parse(settings->upstream_proxy, settings->upstream_proxy_exceptions,
                                settings->n_upstream_proxy_exceptions, &outside->arena,
                                &outside->proxy, &outside->fault) < 0)
        return pd_fail_with(err, &outside->fault);
    return 0;
}

static void abandon_address(dial *attempt)
{
    lookup_cancel(pd_take(attempt->asking));
    pd_timer_stop(attempt->patience);
    pd_watch_free(pd_take(attempt->connecting));
    pd_close(&attempt->fd);
    pd_socket_abort(pd_take(attempt->socket));
}

void dial_cancel(dial *attempt)
{
    if (!attempt)
        return;
    abandon_address(attempt);
    if (attempt->has_place)
        meters_give_place(attempt->owner->meters, METER_OUTSIDE);
    pd_timer_free(attempt->deadline);
    pd_timer_free(attempt->patience);
    free(attempt->rule);
    free(attempt);
}

/* The dial is gone before `done` runs, which may free its sandbox. */
static void finish(dial *attempt)
{
    dial_result result = attempt->result;
    pd_autofree char *rule = pd_take(attempt->rule);
    void (*done)(void *, dial_result *) = attempt->done;
    void *user = attempt->user;
    result.rule = result.failure.code == PD_PERMISSION_DENIED ? rule : NULL;
    dial_cancel(attempt);
    done(user, &result);
}

static int refuse(dial *attempt, const char *rule, const char *detail)
{
    free(attempt->rule);
    attempt->rule = pd_strdup(rule ? rule : "");
    return pd_fail(&attempt->result.failure, PD_PERMISSION_DENIED, "%s",
                   detail ? detail : "the policy does not allow it");
}

/* A refusal does not hide what went wrong with an address that was allowed. */
static int judge(dial *attempt, uint32_t address, bool report)
{
    pd_autoarena pd_arena arena = {0};
    const pd_policy *policy = attempt->owner->policy;
    pd_traffic traffic = {attempt->target.host, address, attempt->target.port};
    pd_verdict verdict = pd_policy_judge(policy, &traffic, &arena);
    if (verdict.allowed && pd_policy_reaches(policy, address, traffic.port))
        return 0;
    if (verdict.allowed)
        verdict = (pd_verdict){.rule = "closed range", .detail = "that address is closed"};
    return report ? refuse(attempt, verdict.rule, verdict.detail) : -1;
}

static void try_next(dial *attempt);

/* Gives up the current address. */
static void fail_attempt(dial *attempt, const char *what, const char *cause)
{
    const dial_target *target = &attempt->target;
    pd_error_set(&attempt->result.failure, PD_UNAVAILABLE, "", "%s %s:%u%s: %s", what,
                 target->host ? target->host : dotted(target->destination).text, target->port,
                 attempt->tunnelled ? " through the upstream proxy" : "", cause);
    try_next(attempt);
}

static void succeed(dial *attempt)
{
    /* The policy may have changed meanwhile. */
    if (judge(attempt, attempt->result.address, true) == 0) {
        const SSL *ssl = pd_socket_tls(attempt->socket);
        meters_watch(attempt->owner->meters, METER_OUTSIDE, attempt->socket);
        attempt->has_place = false;
        attempt->result.http2 = ssl && pd_tls_chose_http2(ssl);
        attempt->result.socket = pd_take(attempt->socket);
        attempt->result.failure = (pd_error){0};
    }
    finish(attempt);
}

static void secure(dial *attempt)
{
    const dial_target *target = &attempt->target;
    if (!target->tls) {
        succeed(attempt);
        return;
    }
    pd_error err;
    SSL *ssl = upstream_tls_begin(attempt->owner->dialer->tls,
                                  target->host ? target->host : dotted(target->destination).text,
                                  target->port, target->offer_http2, &err);
    if (!ssl) {
        fail_attempt(attempt, "cannot verify", err.message);
        return;
    }
    attempt->stage = DIAL_SECURING;
    pd_socket_start_tls(attempt->socket, ssl);
    pd_socket_flush(attempt->socket);
}

static void advance_tunnel(dial *attempt)
{
    pd_error err;
    int open = pd_upstream_proxy_read_response(&attempt->socket->input, &err);
    if (open > 0)
        secure(attempt);
    else if (open < 0 || attempt->socket->closed)
        fail_attempt(attempt, "cannot connect to", open < 0 ? err.message : "the proxy hung up");
}

static void fail_handshake(dial *attempt)
{
    const char *cause = pd_socket_failure(attempt->socket);
    bool untrusted = strstr(cause, "issuer") || strstr(cause, "self-signed");
    pd_autofree char *text = pd_format(
        "%s%s", cause,
        untrusted ? "; the operator can trust its CA with the setting upstream.extra_cas" : "");
    fail_attempt(attempt, "no verified TLS with", text);
}

static void advance(void *user)
{
    dial *attempt = user;
    pd_socket_flush(attempt->socket);
    if (attempt->stage == DIAL_TUNNELLING)
        advance_tunnel(attempt);
    else if (attempt->socket->failed)
        fail_handshake(attempt);
    else if (pd_socket_tls(attempt->socket))
        succeed(attempt);
}

static void connected(void *user)
{
    dial *attempt = user;
    int error = 0;
    getsockopt(attempt->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error) {
        fail_attempt(attempt, "cannot connect to", strerror(error));
        return;
    }
    pd_watch_free(pd_take(attempt->connecting));
    attempt->socket =
        pd_socket_new(attempt->owner->loop, pd_take_fd(&attempt->fd), NULL, advance, attempt);
    pd_socket_read_to_end(attempt->socket);
    if (!attempt->tunnelled) {
        secure(attempt);
        return;
    }
    attempt->stage = DIAL_TUNNELLING;
    pd_upstream_proxy_write_request(&attempt->owner->dialer->proxy, attempt->result.address,
                                    attempt->target.port, &attempt->socket->output);
    pd_socket_flush(attempt->socket);
}

static void connect_to(dial *attempt, endpoint peer)
{
    pd_error err;
    struct sockaddr_in address = socket_address_of(peer);
    attempt->fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (attempt->fd < 0 || (connect(attempt->fd, (struct sockaddr *)&address, sizeof address) < 0 &&
                            errno != EINPROGRESS)) {
        fail_attempt(attempt, "cannot connect to", strerror(errno));
        return;
    }
    attempt->connecting = pd_watch_new(attempt->owner->loop, attempt->fd, connected, attempt, &err);
    if (attempt->connecting)
        pd_watch_want(attempt->connecting, false, true);
    else
        fail_attempt(attempt, "cannot connect to", err.message);
}

static void proxy_resolved(void *user, const lookup_result *found)
{
    dial *attempt = user;
    attempt->asking = NULL;
    if (found->count == 0)
        fail_attempt(attempt, "cannot connect to", "the proxy's own name does not resolve");
    else
        connect_to(attempt, (endpoint){found->addresses[(attempt->tried - 1) % found->count],
                                       attempt->owner->dialer->proxy.port});
}

static void try_address(dial *attempt, uint32_t address)
{
    const dialer *outside = attempt->owner->dialer;
    const pd_upstream_proxy *proxy = &outside->proxy;
    attempt->result.address = address;
    attempt->tunnelled = pd_upstream_proxy_carries(proxy, attempt->target.host, address);
    if (attempt->tried < attempt->count)
        pd_timer_start(attempt->patience, ATTEMPT_MS);
    if (!attempt->tunnelled)
        connect_to(attempt, (endpoint){address, attempt->target.port});
    else if (!proxy->host)
        connect_to(attempt, (endpoint){proxy->address, proxy->port});
    else
        attempt->asking =
            lookup_start(outside->names, NULL, proxy->host, DNS_TYPE_A, proxy_resolved, attempt);
}

static void try_next(dial *attempt)
{
    abandon_address(attempt);
    while (attempt->tried < attempt->count) {
        uint32_t address = attempt->addresses[attempt->tried++];
        if (judge(attempt, address, attempt->result.failure.code == PD_OK) == 0) {
            try_address(attempt, address);
            return;
        }
    }
    finish(attempt);
}

static int take_addresses(dial *attempt, const lookup_result *found)
{
    const dial_target *target = &attempt->target;
    if (found->count == 0)
        return pd_fail(&attempt->result.failure, PD_UNAVAILABLE, "cannot resolve %s: %s",
                       target->host,
                       found->outcome == LOOKUP_FAILED  ? found->failure
                       : found->outcome == LOOKUP_FOUND ? "it has no IPv4 address"
                                                        : "there is no such name");
    if (target->destination != pd_stand_in_address(target->host) &&
        !address_is_among(target->destination, found->recent, found->recent_count)) {
        pd_autofree char *detail =
            pd_format("%s is not an address of %s; connect to the name, not to an address",
                      dotted(target->destination).text, target->host);
        return refuse(attempt, "name mismatch", detail);
    }
    if (address_is_among(target->destination, found->addresses, found->count))
        attempt->addresses[attempt->count++] = target->destination;
    for (size_t i = 0; i < found->count; i++)
        if (!address_is_among(found->addresses[i], attempt->addresses, attempt->count))
            attempt->addresses[attempt->count++] = found->addresses[i];
    return 0;
}

static void resolved(void *user, const lookup_result *found)
{
    dial *attempt = user;
    attempt->asking = NULL;
    take_addresses(attempt, found);
    try_next(attempt);
}

static int resolve(dial *attempt)
{
    const pd_policy *policy = attempt->owner->policy;
    const char *host = attempt->target.host;
    if (pd_policy_judge_lookup(policy, host) == PD_LOOKUP_DENIED) {
        pd_autoarena pd_arena arena = {0};
        pd_verdict verdict =
            pd_policy_judge(policy, &(pd_traffic){host, 0, attempt->target.port}, &arena);
        return refuse(attempt, verdict.rule, verdict.detail);
    }
    attempt->asking =
        lookup_start(attempt->owner->dialer->names, policy, host, DNS_TYPE_A, resolved, attempt);
    return 0;
}

static void begin(dial *attempt)
{
    const pd_error *fault = &attempt->owner->dialer->fault;
    if (fault->code != PD_OK)
        pd_error_set(&attempt->result.failure, PD_UNAVAILABLE, "", "%s", fault->message);
    else if (attempt->has_place && !attempt->target.host)
        attempt->addresses[attempt->count++] = attempt->target.destination;
    else if (attempt->has_place && resolve(attempt) == 0)
        return;
    try_next(attempt);
}

static void lose_patience(void *user)
{
    dial *attempt = user;
    if (attempt->count == 0)
        begin(attempt);
    else
        fail_attempt(attempt, "cannot connect to", "it did not answer in time");
}

static void time_out(void *user)
{
    dial *attempt = user;
    attempt->tried = attempt->count;
    fail_attempt(attempt, "cannot connect to", "it did not answer in time");
}

dial *dial_start(sandbox *owner, const dial_target *target,
                 void (*done)(void *user, dial_result *result), void *user)
{
    dial *attempt = pd_new(dial);
    *attempt = (dial){.owner = owner, .target = *target, .fd = -1, .done = done, .user = user};
    if (target->host) {
        pd_assert(pd_text_copy(attempt->host, sizeof attempt->host, target->host));
        attempt->target.host = attempt->host;
    }
    attempt->has_place =
        meters_take_place(owner->meters, METER_OUTSIDE, &attempt->result.failure) == 0;
    attempt->deadline = pd_timer_new(owner->loop, time_out, attempt);
    attempt->patience = pd_timer_new(owner->loop, lose_patience, attempt);
    pd_timer_start(attempt->deadline, DIAL_MS);
    pd_timer_start(attempt->patience,
                   meters_count_opening(owner->meters, METER_OUTSIDE, attempt->has_place));
    return attempt;
}
