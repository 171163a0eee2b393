/* A request's course: its verdict, its credentials, its call, and its entry in the log. */
#include "services/egress-gateway/inspect/request.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/message/time.h"
#include "services/egress-gateway/inspect/passage.h"
#include "services/egress-gateway/inspect/refusal.h"

enum {
    MAX_REQUESTS = 1024, /* of one sandbox, at once */
    /* A guest that expects status 100 gets the server's, or else ours after this long. A signature
     * may need the body before the server is even asked. */
    CONTINUE_DELAY_MS = 500,
};

static Paddock__V1__EgressLogEntry entry_of(const request *r, Paddock__V1__Verdict verdict,
                                            const char *detail)
{
    pd_http_exchange *exchange = r->exchange;
    pd_arena *arena = &exchange->arena;
    const char *note = r->borrowed ? loan_note(r->borrowed) : NULL;
    if (detail && note)
        detail = pd_arena_format(arena, "%s; %s", detail, note);
    Paddock__V1__EgressLogEntry entry = PADDOCK__V1__EGRESS_LOG_ENTRY__INIT;
    entry.time = pd_timestamp_new(arena, r->began_us);
    entry.protocol = PADDOCK__V1__PROTOCOL__PROTOCOL_HTTP;
    entry.host = (char *)r->to.label;
    entry.port = r->connection->outside.port;
    entry.address = r->address ? pd_address_text(r->address, arena) : "";
    entry.method = (char *)exchange->method;
    entry.path = (char *)exchange->path;
    entry.status = (uint32_t)r->status;
    entry.verdict = verdict;
    entry.rule = (char *)r->rule;
    entry.approval_id = r->held ? (char *)hold_id(r->held) : "";
    entry.detail = (char *)(detail ? detail : note ? note : "");
    if (r->sent && r->borrowed) {
        entry.secrets = (char **)loan_names(r->borrowed);
        while (entry.secrets[entry.n_secrets])
            entry.n_secrets++;
    }
    entry.sent_bytes = r->sent ? r->sent_bytes : 0;
    entry.received_bytes = r->received_bytes;
    return entry;
}

static void log_request(request *r, Paddock__V1__Verdict verdict, const char *detail)
{
    Paddock__V1__EgressLogEntry entry = entry_of(r, verdict, detail);
    sandbox_log(r->connection->owner, &entry);
    sandbox_drop_note(r->connection->owner, &r->note);
}

/* Lets go of all but the exchange. `why` it ends early may be NULL. */
static void release(request *r, const char *why)
{
    inspection *connection = r->connection;
    if (r->held) {
        hold_report(r->held, r->sent, r->call ? r->call->status : 0, why);
        connection->allotted->hold_count--;
    }
    payment_cancel(r->paying);
    pd_http_call_free(r->call);
    if (r->target)
        explicit_bzero(r->target, strlen(r->target));
    body_scrubber_free(r->scrubber);
    if (r->out.body != r->at_loan)
        pd_stream_cancel(r->out.body);
    pd_stream_cancel(r->at_loan);
    pd_stream_cancel(r->to_loan);
    loan_free(r->borrowed);
    hold_free(r->held);
    pd_buffer_done(&r->unscrubbed);
    pd_timer_free(r->timer);
    pd_list_remove(&r->link);
    connection->allotted->request_count--;
    if (!connection->guest && pd_list_empty(&connection->requests))
        pd_task_schedule(&connection->ended);
}

/* Whatever ends it then, the log must not say that it was allowed. */
static bool lacks_approval(const request *r)
{
    return r->ask_seconds && !r->source;
}

void request_end(request *r, const pd_error *cause, int otherwise)
{
    pd_http_exchange *exchange = r->exchange;
    if (!cause) {
        log_request(r, PADDOCK__V1__VERDICT__VERDICT_ALLOWED, NULL);
        release(r, NULL);
        pd_http_finish(exchange);
        return;
    }
    const char *why = pd_arena_strdup(&exchange->arena, cause->message);
    bool denied = cause->code == PD_PERMISSION_DENIED || pd_text_equal(r->rule, OWN_RULE) ||
                  lacks_approval(r);
    bool answered = r->status != 0;
    if (r->held && r->sent && !answered)
        why = pd_arena_format(&exchange->arena,
                              "%s. It was approved, may have reached the server, and will not be "
                              "sent again",
                              why);
    if (!answered)
        r->status = refusal_status(cause->code, otherwise);
    log_request(
        r, denied ? PADDOCK__V1__VERDICT__VERDICT_DENIED : PADDOCK__V1__VERDICT__VERDICT_FAILED,
        why);
    release(r, cause->message);
    if (!answered)
        refusal_send(exchange, r->status, why);
    else if (denied)
        pd_http_cut(exchange);
    else
        pd_http_abort(exchange);
}

void request_abandon(request *r)
{
    if (lacks_approval(r))
        log_request(r, PADDOCK__V1__VERDICT__VERDICT_DENIED,
                    "it needs an approval, and the sandbox stopped waiting");
    else
        log_request(r, PADDOCK__V1__VERDICT__VERDICT_ALLOWED,
                    r->status ? NULL : "the sandbox's connection ended before the answer");
    release(r, "the sandbox stopped waiting");
    pd_http_cut(r->exchange);
}

void request_set_timer(request *r, pd_callback *callback, int64_t delay_ms)
{
    pd_timer_free(r->timer);
    r->timer = pd_timer_new(r->connection->owner->loop, callback, r);
    pd_timer_start(r->timer, delay_ms);
}

/* `address` is 0 while the request has no connection. */
static int judge(request *r, uint32_t address, pd_error *err)
{
    const envelope *outside = &r->connection->outside;
    pd_arena *arena = &r->exchange->arena;
    if (!address && !(r->to.host && pd_is_stand_in(outside->destination)))
        address = outside->destination;
    pd_traffic traffic = {
        .host = r->to.host, .address = address, .port = outside->port, .path = r->exchange->path};
    for (const char **method = r->methods; *method; method++) {
        traffic.method = *method;
        pd_verdict verdict = pd_policy_judge(r->connection->owner->policy, &traffic, arena);
        bool decides = method == r->methods || !verdict.allowed || verdict.ask_seconds;
        if (decides && !pd_text_equal(r->rule, verdict.rule))
            r->rule = pd_arena_strdup(arena, verdict.rule);
        if (!verdict.allowed)
            return pd_fail(err, PD_PERMISSION_DENIED, "%s", verdict.detail);
        if (verdict.handling == PD_HANDLE_CHECK_NAME && !r->exchange->secure)
            return pd_fail(err, PD_PERMISSION_DENIED,
                           "the rule has `protocol: tls`, which allows no plain HTTP; use https");
        if (verdict.ask_seconds && r->source && !r->held)
            return pd_fail(err, PD_PERMISSION_DENIED,
                           "'%s' asks for an approval of this request; send it again", r->rule);
        r->ask_seconds = r->ask_seconds ? r->ask_seconds : verdict.ask_seconds;
    }
    return 0;
}

void request_review(request *r)
{
    pd_error err;
    if (r->call && purse_check(r->connection->owner->purse, &err) < 0) {
        request_end(r, &err, 429);
        return;
    }
    if (judge(r, r->address, &err) == 0)
        return;
    pd_error_prefix(&err, "the policy has changed");
    request_end(r, &err, 403);
}

static int admit(void *user, uint32_t address, pd_error *err)
{
    request *r = user;
    r->address = address;
    if (judge(r, address, err) < 0)
        return -1;
    r->sent = true;
    Paddock__V1__EgressLogEntry entry = entry_of(r, PADDOCK__V1__VERDICT__VERDICT_UNKNOWN, NULL);
    sandbox_note(r->connection->owner, &entry, &r->note);
    return 0;
}

static const char *target_of(request *r)
{
    const outgoing *out = &r->out;
    if (!*out->query)
        return out->path;
    return r->target = pd_arena_format(out->arena, "%s?%s", out->path, out->query);
}

static void send_onward(request *r)
{
    const pd_http_exchange *exchange = r->exchange;
    const outgoing *out = &r->out;
    r->onward = (pd_http_request){
        .method = out->method,
        .authority = out->authority,
        .target = target_of(r),
        .headers = out->headers,
        .content_length = out->content_length,
        .has_body = exchange->has_body || out->body,
        .takes_trailers = pd_http_lists(exchange->headers, "te", "trailers"),
        .once = r->held != NULL,
        .upgrade = is_websocket(exchange) ? "websocket" : NULL,
        .admit = admit,
        .informed = relay_interim,
        .user = r,
    };
    r->uploaded = !r->onward.has_body;
    r->call = pd_http_call_start(r->connection->server->client, &r->onward);
    pd_stream_watch(r->call->body, relay, r);
    if (out->body)
        pd_stream_watch(out->body, relay, r);
}

static void on_paid(void *user, const pd_error *refusal)
{
    request *r = user;
    r->paying = NULL;
    if (refusal)
        request_end(r, refusal, 503);
    else
        send_onward(r);
}

static void pay_and_send(request *r)
{
    size_t secret_count = 0;
    while (r->borrowed && loan_names(r->borrowed)[secret_count])
        secret_count++;
    r->paying =
        purse_pay(r->connection->owner->purse, purse_fare(r->to.host, secret_count), on_paid, r);
    if (!r->paying)
        send_onward(r);
}

static void on_loan_changed(void *user, const pd_error *refusal)
{
    request *r = user;
    if (!refusal) {
        pay_and_send(r);
        return;
    }
    unsigned seconds = loan_retry_after(r->borrowed);
    if (seconds > 0 && r->status == 0)
        pd_http_add_header(r->exchange, "retry-after",
                           pd_arena_format(&r->exchange->arena, "%u", seconds));
    request_end(r, refusal, 503);
}

static void borrow_and_send(request *r)
{
    pd_http_exchange *exchange = r->exchange;
    sandbox *owner = r->connection->owner;
    r->out = (outgoing){
        .host = r->to.host,
        .authority = r->to.authority,
        .secure = exchange->secure,
        .method = exchange->method,
        .path = exchange->path,
        .query = exchange->query,
        .headers = passing_fields(exchange->headers, &exchange->arena),
        .content_length = exchange->content_length,
        .arena = &exchange->arena,
    };
    if (!loan_is_needed(owner, &r->out)) {
        pay_and_send(r);
        return;
    }
    if (exchange->has_body) {
        pd_stream_pair(owner->loop, &r->to_loan, &r->at_loan);
        pd_stream_watch(r->to_loan, relay, r);
    }
    r->out.body = r->at_loan;
    r->borrowed = loan_start(owner, &r->out, on_loan_changed, r);
}

/* Without TLS and stand-ins, one address can have several names, which then take turns. */
static int choose_upstream(request *r, pd_error *err)
{
    inspection *connection = r->connection;
    if (connection->server && pd_text_equal(connection->server->target.host, r->to.host))
        return 0;
    if (connection->requests.next != &r->link)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "this connection is busy with another host; open a new one for %s",
                       r->to.label);
    const dial_target target = {
        .host = r->to.host,
        .destination = connection->outside.destination,
        .port = connection->outside.port,
        .tls = r->exchange->secure,
        .offer_http2 = r->exchange->secure || r->exchange->http2,
    };
    upstream_free(connection->server);
    connection->server =
        upstream_new(connection->owner, &target, &connection->allotted->spare_window);
    return 0;
}

static int screen(request *r, pd_error *err)
{
    pd_http_exchange *exchange = r->exchange;
    inspection *connection = r->connection;
    if (addressee_find(&connection->outside, exchange->authority, &exchange->arena, &r->to, err) <
        0) {
        if (err->code == PD_PERMISSION_DENIED)
            r->rule = "name mismatch";
        return -1;
    }
    r->methods = methods_of(exchange);
    if (passage_check(exchange, r->methods, err) < 0 || judge(r, 0, err) < 0)
        return -1;
    if (connection->allotted->request_count > MAX_REQUESTS)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                       "a sandbox may have %d requests in progress; try again when some have ended",
                       MAX_REQUESTS);
    return choose_upstream(r, err);
}

static void on_hold_changed(void *user, const pd_error *refusal)
{
    request *r = user;
    if (refusal) {
        request_end(r, refusal, 503);
        return;
    }
    /* It has one try, which a connection that the server is just closing would waste. */
    pd_http_client_close_idle(r->connection->server->client);
    pd_stream_watch(r->source = hold_body(r->held), relay, r);
    borrow_and_send(r);
}

static int ask_for_approval(request *r, pd_error *err)
{
    allotment *allotted = r->connection->allotted;
    if (is_websocket(r->exchange))
        return pd_fail(err, PD_PERMISSION_DENIED,
                       "'%s' asks for an approval of each request, and nobody can see beforehand "
                       "what a WebSocket will carry",
                       r->rule);
    if (allotted->hold_count == PD_MAX_SANDBOX_HOLDS)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                       "%d of this sandbox's requests already wait for an approval",
                       PD_MAX_SANDBOX_HOLDS);
    const hold_spec spec = {r->connection->owner,
                            r->exchange,
                            r->to.authority,
                            r->rule,
                            r->ask_seconds,
                            on_hold_changed,
                            r};
    if (!(r->held = hold_start(&spec, err)))
        return -1;
    allotted->hold_count++;
    if (pd_http_expects_continue(r->exchange))
        pd_http_inform(r->exchange, 100, NULL);
    return 0;
}

static void tell_to_continue(void *user)
{
    const request *r = user;
    if (r->status == 0)
        pd_http_inform(r->exchange, 100, NULL);
}

void request_start(void *user, pd_http_exchange *exchange)
{
    inspection *connection = user;
    request *r = pd_arena_new(&exchange->arena, request);
    r->connection = connection;
    r->exchange = exchange;
    r->began_us = pd_wall_us();
    r->rule = OWN_RULE;
    r->sent_bytes = strlen(exchange->method) + strlen(exchange->path) + strlen(exchange->query) +
                    size_of_fields(exchange->headers);
    pd_list_append(&connection->requests, &r->link);
    connection->allotted->request_count++;

    pd_error err;
    if (screen(r, &err) < 0 || (r->ask_seconds && ask_for_approval(r, &err) < 0)) {
        request_end(r, &err, 403);
        return;
    }
    pd_stream_watch(exchange->body, relay, r);
    if (r->held)
        return;
    if (pd_http_expects_continue(exchange))
        request_set_timer(r, tell_to_continue, CONTINUE_DELAY_MS);
    r->source = exchange->body;
    borrow_and_send(r);
}
