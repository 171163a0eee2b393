/* Join tokens, and EnrolmentService. */
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "paddock/internal/v1/enrolment.rpc.h"
#include "services/scheduler/api/api.h"
#include "services/scheduler/api/call.h"
#include "services/scheduler/api/hosts.h"
#include "services/scheduler/store/enrolments.h"
#include "services/scheduler/store/hosts.h"

#define MAX_USES 10000
#define MAX_LIFETIME_DAYS 365
#define HOUR_MS (US_PER_HOUR / US_PER_MS)

static int create_token_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__CreateJoinTokenRequest *request = call->request;
    Paddock__V1__CreateJoinTokenResponse *response = call->response;
    int64_t lifetime_ms = request->lifetime ? pd_duration_ms(request->lifetime) : HOUR_MS;
    if (request->uses > MAX_USES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a token may have at most %d uses", MAX_USES);
    if (lifetime_ms <= 0 || lifetime_ms > HOUR_MS * 24 * MAX_LIFETIME_DAYS)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "a token's lifetime must be more than zero, and at most %d days",
                       MAX_LIFETIME_DAYS);
    int64_t now = pd_wall_us(), expire_time = now + lifetime_ms * US_PER_MS;
    Paddock__V1__JoinToken *token = response->token =
        pd_message_new(call->arena, &paddock__v1__join_token__descriptor);
    token->id = new_id(call->arena);
    token->uses_left = PD_MAX(request->uses, 1);
    token->create_time = pd_timestamp_new(call->arena, now);
    token->expire_time = pd_timestamp_new(call->arena, expire_time);
    join_tokens_add(transaction, token);
    response->secret =
        registrar_invite(call->scheduler->registrar, token->id, expire_time, call->arena, err);
    return response->secret ? 0 : -1;
}

int create_join_token(pd_rpc_context *context, const Paddock__V1__CreateJoinTokenRequest *request,
                      Paddock__V1__CreateJoinTokenResponse *response, pd_error *err)
{
    struct call call;
    if (call_begin(&call, context, request, response, err) < 0 ||
        registrar_require(call.scheduler->registrar, err) < 0)
        return -1;
    return call_run(&call, create_token_work, err);
}

int list_join_tokens(pd_rpc_context *context, const Paddock__V1__ListJoinTokensRequest *request,
                     Paddock__V1__ListJoinTokensResponse *response, pd_error *err)
{
    struct call call;
    pd_page page;
    size_t count;
    if (call_begin(&call, context, request, response, err) < 0 ||
        pd_page_parse(request->page_size, request->page_token, &page, err) < 0 ||
        join_tokens_list(call.scheduler->db, &page, pd_wall_us(), &response->tokens, &count,
                         call.arena, err) < 0)
        return -1;
    response->n_tokens = PD_MIN(count, page.size);
    if (count > page.size)
        response->next_page_token =
            pd_page_token(0, response->tokens[page.size - 1]->id, call.arena);
    return 0;
}

static int revoke_token_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__RevokeJoinTokenRequest *request = call->request;
    return join_tokens_revoke(transaction, request->token_id, err);
}

int revoke_join_token(pd_rpc_context *context, const Paddock__V1__RevokeJoinTokenRequest *request,
                      Paddock__V1__RevokeJoinTokenResponse *response, pd_error *err)
{
    return call_transact(context, request, response, revoke_token_work, err);
}

static int enrol(pd_db_transaction *transaction, void *enrolment, pd_error *err)
{
    return enrolments_add(transaction, enrolment, err);
}

static struct enrolment plan_enrolment(const pd_rpc_context *context,
                                       const Paddock__Internal__V1__JoinFleetRequest *request)
{
    const struct scheduler *scheduler = context->user;
    const char *token_id = context->peer.host;
    const char *whole = pd_arena_format(context->arena, "%s %s %s", token_id,
                                        request->worker_public_key, request->egress_public_key);
    int64_t now = pd_wall_us();
    return (struct enrolment){request->host_id, token_id,
                              secret_digest(&scheduler->secret, "enrolment", whole), now,
                              registrar_expiry(scheduler->registrar, now)};
}

/* It signs before it commits, so that a bad key does not cost the token. */
static int join_fleet(pd_rpc_context *context,
                      const Paddock__Internal__V1__JoinFleetRequest *request,
                      Paddock__Internal__V1__JoinFleetResponse *response, pd_error *err)
{
    struct scheduler *scheduler = context->user;
    const struct registrar *registrar = scheduler->registrar;
    const char *id = request->host_id;
    if (registrar_require(registrar, err) < 0 || host_check_new_id(id, err) < 0)
        return -1;
    struct enrolment enrolment = plan_enrolment(context, request);
    if (!(response->worker_certificate =
              registrar_certify(registrar, "host-worker", id, request->worker_public_key,
                                enrolment.expire_time, context->arena, err)) ||
        !(response->egress_certificate =
              registrar_certify(registrar, "egress-gateway", id, request->egress_public_key,
                                enrolment.expire_time, context->arena, err)) ||
        pd_db_transact(scheduler->db, enrol, &enrolment, err) < 0)
        return -1;
    pd_log_info("host %s has joined with the token %s", id, enrolment.token_id);
    response->heartbeat_pass = secret_heartbeat_pass(&scheduler->secret, id, context->arena);
    registrar_describe_fleet(registrar, response);
    return 0;
}

static int renew_certificate(pd_rpc_context *context,
                             const Paddock__Internal__V1__RenewCertificateRequest *request,
                             Paddock__Internal__V1__RenewCertificateResponse *response,
                             pd_error *err)
{
    struct scheduler *scheduler = context->user;
    const pd_identity *peer = &context->peer;
    if (registrar_require(scheduler->registrar, err) < 0)
        return -1;
    int64_t expire_time = registrar_expiry(scheduler->registrar, pd_wall_us());
    response->certificate =
        registrar_certify(scheduler->registrar, peer->service, peer->host, request->public_key,
                          expire_time, context->arena, err);
    if (!response->certificate)
        return -1;
    return enrolments_renew(scheduler->db, peer->host, pd_text_equal(peer->service, "host-worker"),
                            expire_time, err);
}

static int get_own_host(pd_rpc_context *context,
                        const Paddock__Internal__V1__GetOwnHostRequest *request,
                        Paddock__Internal__V1__GetOwnHostResponse *response, pd_error *err)
{
    (void)request;
    struct scheduler *scheduler = context->user;
    struct host host;
    if (hosts_get(scheduler->db, context->peer.host, &host, context->arena, err) < 0)
        return -1;
    response->host = host_describe(&host, context->arena);
    return 0;
}

void api_serve_enrolment(struct scheduler *scheduler)
{
    static const pd_enrolment_service_handlers handlers = {
        .join_fleet = join_fleet,
        .renew_certificate = renew_certificate,
        .get_own_host = get_own_host,
    };
    pd_serve_enrolment_service(scheduler->server, &handlers, scheduler);
}
