#include "services/egress-gateway/proxy/interception.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"

/* For the handshake and the first bytes after it. */
enum { GREETING_MS = 60000 };

#define TRUST_REMEDY                                                                               \
    "have it trust /etc/paddock/ca.crt, or if it pins certificates, allow the host by a rule "     \
    "with `protocol: tls`"

typedef struct interception {
    passage open;
    guest *from;
    approach seen;
    int64_t began_us;
    char *rule;
    char *denial;
    pd_socket *socket; /* until inspection takes it */
    authority_wait wait;
    bool answered; /* the client has been sent a certificate */
    pd_timer *deadline;
    inspection *inspecting;
} interception;

static void destroy(void *user)
{
    interception *visit = user;
    if (visit->inspecting)
        inspection_free(visit->inspecting);
    pd_socket_abort(visit->socket);
    pd_timer_free(visit->deadline);
    pd_list_remove(&visit->wait.link);
    pd_list_remove(&visit->open.link);
    free(visit->rule);
    free(visit->denial);
    free(visit);
}

static void fail(interception *visit, const char *cause)
{
    guest_log(visit->from,
              &(outcome){.protocol = PADDOCK__V1__PROTOCOL__PROTOCOL_HTTP,
                         .host = approach_name(&visit->seen),
                         .destination = visit->seen.destination,
                         .verdict = visit->denial ? PADDOCK__V1__VERDICT__VERDICT_DENIED
                                                  : PADDOCK__V1__VERDICT__VERDICT_FAILED,
                         .rule = visit->rule,
                         .detail = visit->denial ? visit->denial : cause,
                         .began_us = visit->began_us});
    pd_socket_free(pd_take(visit->socket)); /* so that an alert arrives */
    destroy(visit);
}

static void inspect(interception *visit)
{
    const approach *seen = &visit->seen;
    bool secure = seen->first.kind == OPENING_TLS;
    pd_timer_free(pd_take(visit->deadline));
    inspection_start start = {.owner = &visit->from->self,
                              .socket = pd_take(visit->socket),
                              .secure = secure,
                              .server_name = secure && *seen->first.name ? seen->first.name : NULL,
                              .destination = seen->destination.address,
                              .port = seen->destination.port,
                              .ended = destroy,
                              .user = visit};
    visit->inspecting = inspection_new(visit->from->shared->inspector, &start);
}

/* Some clients say why they leave. Others, such as Node, finish the handshake and just hang up. */
static char *explain_departure(const pd_socket *socket)
{
    const char *cause = pd_socket_failure(socket);
    if (cause && (strstr(cause, "unknown ca") || strstr(cause, "certificate")))
        return pd_format("the client rejected the gateway's CA (%s); " TRUST_REMEDY, cause);
    if (cause && socket->sent < PD_KIB / 4)
        return pd_format("the TLS handshake with the client failed (%s); inspection needs TLS 1.2 "
                         "or later with ECDSA, and a rule with `protocol: tls` goes without it",
                         cause);
    return pd_strdup("the client left without a request, and may have rejected the gateway's CA; "
                     "if so, " TRUST_REMEDY);
}

static void step(void *user)
{
    interception *visit = user;
    pd_socket_flush(visit->socket);
    if (!visit->answered)
        return;
    if (pd_socket_tls(visit->socket) && visit->socket->input.length > 0) {
        inspect(visit);
    } else if (visit->socket->closed) {
        pd_autofree char *cause = explain_departure(visit->socket);
        fail(visit, cause);
    }
}

static void answer_hello(void *user, const pd_error *failure)
{
    interception *visit = user;
    const approach *seen = &visit->seen;
    dotted_quad address = dotted(seen->destination.address);
    bool by_name = *seen->first.name || pd_is_stand_in(seen->destination.address);
    const char *name = by_name && approach_name(seen) ? approach_name(seen) : address.text;
    pd_error err;
    SSL *ssl = failure ? NULL : authority_accept(visit->from->shared->signer, name, &err);
    if (!ssl) {
        pd_autofree char *cause =
            pd_format("the gateway has no certificate to inspect TLS with: %s",
                      failure ? failure->message : err.message);
        fail(visit, cause);
        return;
    }
    visit->answered = true;
    pd_socket_start_tls(visit->socket, ssl);
    step(visit);
}

static void time_out(void *user)
{
    fail(user, "the client sent no request in time; if it does not speak HTTP, allow the port by "
               "a rule with `protocol: tls` or `protocol: tcp`");
}

static void review(passage *open)
{
    interception *visit = PD_CONTAINER(open, interception, open);
    if (visit->inspecting)
        inspection_review(visit->inspecting);
}

static void cut(passage *open, const char *cause)
{
    interception *visit = PD_CONTAINER(open, interception, open);
    if (cause)
        fail(visit, cause);
    else
        destroy(visit);
}

void interception_start(guest *from, pd_socket *socket, const approach *seen, const char *rule,
                        const char *denial)
{
    interception *visit = pd_new(interception);
    *visit = (interception){.open = {.review = review, .cut = cut},
                            .from = from,
                            .seen = *seen,
                            .began_us = pd_wall_us(),
                            .rule = pd_strdup(rule ? rule : ""),
                            .denial = denial ? pd_strdup(denial) : NULL,
                            .socket = socket,
                            .wait = {.ready = answer_hello, .user = visit}};
    pd_list_init(&visit->wait.link);
    pd_list_append(&from->passages, &visit->open.link);
    if (seen->first.kind != OPENING_TLS) {
        inspect(visit);
        return;
    }
    pd_socket_set_callback(socket, step, visit);
    visit->deadline = pd_timer_new(from->self.loop, time_out, visit);
    pd_timer_start(visit->deadline, GREETING_MS);
    if (!authority_await(from->shared->signer, from->self.id, &visit->wait))
        answer_hello(visit, NULL);
}
