/* Visitors of ports' URLs, and the calls that the gateway answers itself, from the sandbox's
 * record. */
#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "common/port/settings.h"
#include "paddock/v1/ports.methods.h"
#include "services/api-gateway/dispatch/call.h"
#include "services/api-gateway/dispatch/port_token.h"

typedef Paddock__V1__GetPortUrlRequest url_request;

bool ports_answers(const struct call *call)
{
    return call->method == &pd_method_get_port_url || call->visit;
}

static const char *keep(struct call *call, const char *token)
{
    return token ? pd_arena_strdup(&call->arena, token) : NULL;
}

void ports_admit(struct call *call, const struct visit *visit)
{
    struct visit *copy = pd_arena_new(&call->arena, struct visit);
    *copy =
        (struct visit){visit->address, keep(call, visit->token), keep(call, visit->access_token)};
    call->visit = copy;
    call->sandbox_id = copy->address.sandbox_id;
    admit_watch(call);
    pd_error err;
    if (routing_start(call, &err) < 0)
        call_fail(call, &err);
}

int ports_check_visit(const struct call *call, const sandbox_record *sandbox, pd_error *err)
{
    const struct visit *visit = call->visit;
    if (visit->access_token && policy_check_token(sandbox, visit->access_token, NULL) == 0)
        return 0;
    return port_token_check(sandbox, visit->address.port, visit->token, pd_wall_ms(), err);
}

bool ports_may_use_cached(const struct call *call, const sandbox_record *sandbox)
{
    return call->visit ? ports_check_visit(call, sandbox, NULL) == 0 : !ports_answers(call);
}

int ports_count_visitor(struct call *call, const sandbox_record *sandbox, pd_error *err)
{
    struct limiter *visitors = &call->dispatcher->visitors;
    if (limiter_open(visitors, call->sandbox_id, pd_monotonic_ms(), NULL) < 0)
        return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_RATE_LIMITED,
                              "the sandbox's URLs take %d requests at once and %d a second; try "
                              "again soon",
                              MAX_OPEN_VISITS, MAX_VISITS_PER_SECOND);
    /* Apart from the tenant's own calls, which strangers could otherwise crowd out. */
    const char *account = pd_arena_format(&call->arena, "%s/visitors", sandbox->tenant_id);
    if (call_count_against(call, account, err) == 0)
        return 0;
    limiter_close(visitors, call->sandbox_id);
    return -1;
}

static int check_url_request(const struct port_domain *domain, const url_request *request,
                             pd_error *err)
{
    if (!*domain->name)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "this installation gives ports no URLs; its operator can set the "
                       "api-gateway's ports.domain, and 'paddock sandbox forward' works without");
    if (request->lifetime && pd_duration_ms(request->lifetime) <= 0)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "lifetime must be more than zero; leave it out for no limit");
    if (request->port == ENVD_PORT)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the URL of port %d serves E2B's SDKs; use another port, or 'paddock "
                       "sandbox forward'",
                       ENVD_PORT);
    return pd_port_check(request->port, err);
}

static int send_url(struct call *call, const sandbox_record *sandbox, pd_error *err)
{
    const struct port_domain *domain = &call->dispatcher->port_domain;
    const pd_buffer *bytes = pd_stream_peek(call->incoming);
    pd_arena *arena = &call->arena;
    url_request *request;
    if (pd_message_decode(call->method->request, bytes->data, bytes->length, arena, &request, err) <
            0 ||
        check_url_request(domain, request, err) < 0)
        return -1;

    Paddock__V1__GetPortUrlResponse response = PADDOCK__V1__GET_PORT_URL_RESPONSE__INIT;
    struct port_claim claim = {.port = request->all_ports ? 0 : request->port};
    if (request->lifetime) {
        int64_t expire_s = (pd_wall_ms() + pd_duration_ms(request->lifetime) + 999) / 1000;
        expire_s = PD_MIN(expire_s, PD_MAX_TIMESTAMP_SECONDS);
        claim.expire_s = (uint64_t)expire_s;
        response.expire_time = pd_timestamp_new(arena, expire_s * 1000000);
    }
    struct port_address address = {.port = request->port};
    pd_text_copy(address.sandbox_id, sizeof address.sandbox_id, call->sandbox_id);
    response.url = port_url(domain, &address, arena);
    response.public_ = pd_port_is_public(sandbox->ports, request->port);
    response.token = port_token_sign(sandbox, claim, arena);
    response.browser_url =
        pd_arena_format(arena, "%s/?" PORT_TOKEN_PARAMETER "=%s", response.url, response.token);
    pd_stream_send(call->incoming, &response.base);
    return 0;
}

int ports_answer(struct call *call, const sandbox_record *sandbox, pd_error *err)
{
    if (call->visit) {
        sandbox_record shown = PADDOCK__INTERNAL__V1__RESOLVE_SANDBOX_RESPONSE__INIT;
        shown.access_token = sandbox->access_token;
        shown.ports = sandbox->ports;
        pd_stream_send(call->incoming, &shown.base);
    } else if (send_url(call, sandbox, err) < 0) {
        return -1;
    }
    call_fail(call, &(pd_error){.code = PD_OK});
    return 0;
}
