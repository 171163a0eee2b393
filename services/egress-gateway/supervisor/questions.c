#include "services/egress-gateway/supervisor/questions.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/policy/secret_name.h"
#include "common/stream/unary.h"
#include "paddock/internal/v1/broker.methods.h"
#include "paddock/internal/v1/holding.methods.h"
#include "paddock/internal/v1/spending.methods.h"
#include "services/egress-gateway/supervisor/attachment.h"
#include "services/egress-gateway/supervisor/hold_steps.h"

/* A proxy stops waiting after 5 seconds, and needs a certificate once a day. */
enum {
    TIMEOUT_MS = 4000,
    /* Nobody waits for the end of a hold to be reported, and nobody repeats it. */
    REPORT_TIMEOUT_MS = 300000,
    MAX_PUBLIC_KEY = 1024,
    CERTIFICATE_BURST = 10,
    CERTIFICATE_COST_US = 6000000,
};

#define ASKS(name) PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_##name
#define KIND(name) PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__KIND_##name

struct questions {
    pd_rpc_channel *broker;
    pd_rpc_channel *governor;
    proxy_process *proxy;
    const pd_map *sandboxes;
    pd_list open;
    size_t open_count;
    size_t open_step_count;
    allowance certificates;
};

struct question {
    pd_list node;
    questions *all;
    uint64_t id;
    const pd_method *method;
    pd_unary *call;
};

static size_t *count_for(questions *self, const pd_method *method)
{
    return is_hold_call(method) ? &self->open_step_count : &self->open_count;
}

static bool is_for_governor(const pd_method *method)
{
    return method == &pd_method_draw_budget || is_hold_call(method);
}

/* `method` is NULL if nobody was asked. */
static void refuse(const questions *self, uint64_t id, const pd_method *method,
                   const pd_error *cause)
{
    Paddock__Internal__V1__GatewayToProxy__Failure failure =
        PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__FAILURE__INIT;
    failure.code = (int32_t)cause->code;
    failure.reason = (char *)cause->reason;
    /* A guest may come to read it, and gRPC's own words hold the fleet's addresses. */
    bool unreached = cause->code == PD_UNAVAILABLE || cause->code == PD_DEADLINE_EXCEEDED;
    char *absence = is_for_governor(method) ? "the governor is not available"
                                            : "the credential broker is not available";
    failure.message = unreached ? absence : (char *)cause->message;
    to_proxy message = PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__INIT;
    message.id = id;
    message.kind_case = KIND(FAILURE);
    message.failure = &failure;
    proxy_process_send(self->proxy, &message, NULL, 0);
}

static void pass_back(const struct question *open, const void *response)
{
    to_proxy message = PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__INIT;
    message.id = open->id;
    Paddock__Internal__V1__GatewayToProxy__HoldAnswer hold =
        hold_answer_from(open->method, response);
    if (is_hold_call(open->method)) {
        message.kind_case = KIND(HOLD);
        message.hold = &hold;
    } else if (open->method == &pd_method_lease_secrets) {
        message.kind_case = KIND(SECRETS);
        message.secrets = (void *)response;
    } else if (open->method == &pd_method_take_secret_permit) {
        message.kind_case = KIND(PERMIT);
        message.permit = (void *)response;
    } else if (open->method == &pd_method_draw_budget) {
        message.kind_case = KIND(SHARE);
        message.share = (void *)response;
    } else {
        message.kind_case = KIND(CERTIFICATE);
        message.certificate = (void *)response;
    }
    proxy_process_send(open->all->proxy, &message, NULL, 0);
}

static void answered(void *user, const void *response, const pd_error *err)
{
    pd_autofree struct question *open = user;
    questions *self = open->all;
    pd_list_remove(&open->node);
    --*count_for(self, open->method);
    if (!err) {
        pass_back(open, response);
        return;
    }
    if (open->method == &pd_method_issue_interception_certificate && err->code == PD_UNAVAILABLE)
        allowance_refund(&self->certificates);
    refuse(self, open->id, open->method, err);
}

static void relay(questions *self, uint64_t id, const pd_method *method,
                  const ProtobufCMessage *request)
{
    struct question *open = pd_new(struct question);
    *open = (struct question){.all = self, .id = id, .method = method};
    /* A governor that restarts then delays traffic, and fails none. */
    const pd_rpc_options options = {method == &pd_method_close_hold ? REPORT_TIMEOUT_MS
                                                                    : TIMEOUT_MS,
                                    .wait_for_ready = is_for_governor(method)};
    pd_stream *stream =
        pd_rpc_open(is_for_governor(method) ? self->governor : self->broker, method, &options);
    open->call = pd_unary_start(stream, request, method->response, 0, answered, open);
    pd_list_append(&self->open, &open->node);
    ++*count_for(self, method);
}

static int find_grant(const questions *self, const char *sandbox_id, char **grant, pd_error *err)
{
    const attachment *sandbox = pd_map_get(self->sandboxes, sandbox_id);
    if (!sandbox || !sandbox->policy)
        return pd_fail(err, PD_NOT_FOUND, "this proxy has no such sandbox");
    if (lease_clock_ms() >= sandbox->lease_end_ms)
        return pd_fail(err, PD_FAILED_PRECONDITION, "the host's lease has ended");
    *grant = sandbox->grant;
    return 0;
}

static int ask_for_secrets(questions *self, const from_proxy *message, pd_error *err)
{
    Paddock__Internal__V1__LeaseSecretsRequest request =
        PADDOCK__INTERNAL__V1__LEASE_SECRETS_REQUEST__INIT;
    if (find_grant(self, message->lease_secrets->sandbox_id, &request.grant, err) < 0)
        return -1;
    relay(self, message->id, &pd_method_lease_secrets, &request.base);
    return 0;
}

static int ask_for_permit(questions *self, const from_proxy *message, pd_error *err)
{
    Paddock__Internal__V1__TakeSecretPermitRequest request =
        PADDOCK__INTERNAL__V1__TAKE_SECRET_PERMIT_REQUEST__INIT;
    request.secret_name = message->take_permit->secret_name;
    if (find_grant(self, message->take_permit->sandbox_id, &request.grant, err) < 0 ||
        pd_secret_name_check(request.secret_name, err) < 0)
        return -1;
    relay(self, message->id, &pd_method_take_secret_permit, &request.base);
    return 0;
}

static int ask_for_certificate(questions *self, const from_proxy *message, pd_error *err)
{
    Paddock__Internal__V1__IssueInterceptionCertificateRequest request =
        PADDOCK__INTERNAL__V1__ISSUE_INTERCEPTION_CERTIFICATE_REQUEST__INIT;
    request.public_key = message->issue_certificate->public_key;
    if (find_grant(self, message->issue_certificate->sandbox_id, &request.grant, err) < 0)
        return -1;
    if (strlen(request.public_key) > MAX_PUBLIC_KEY)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the public key has more than %d bytes",
                       MAX_PUBLIC_KEY);
    if (!allowance_take(&self->certificates, pd_monotonic_us()))
        return pd_fail(err, PD_RESOURCE_EXHAUSTED, "this proxy asks for certificates too often");
    relay(self, message->id, &pd_method_issue_interception_certificate, &request.base);
    return 0;
}

/* A sandbox that has ended can still give back what it did not use. */
static int ask_for_share(questions *self, const from_proxy *message, pd_error *err)
{
    const attachment *sandbox = pd_map_get(self->sandboxes, message->draw_share->sandbox_id);
    Paddock__Internal__V1__DrawBudgetRequest request =
        PADDOCK__INTERNAL__V1__DRAW_BUDGET_REQUEST__INIT;
    request.draw = message->draw_share->draw;
    if (!sandbox || !request.draw)
        return pd_fail(err, PD_NOT_FOUND, "this proxy has no such sandbox, or draws nothing");
    request.grant = sandbox->grant;
    if (!sandbox->policy || lease_clock_ms() >= sandbox->lease_end_ms)
        request.draw->needed = request.draw->extra = NULL;
    relay(self, message->id, &pd_method_draw_budget, &request.base);
    return 0;
}

/* After the first step, the hold's own token is its proof. So its end can be reported when the
 * sandbox is gone. */
static int pass_step_on(questions *self, const from_proxy *message, pd_error *err)
{
    const ProtobufCMessage *request;
    const pd_method *method = hold_step_call(message->hold, &request);
    if (!method)
        return pd_fail(err, PD_UNIMPLEMENTED, "the gateway knows no such step");
    if (self->open_step_count == MAX_OPEN_HOLD_STEPS) {
        refuse(self, message->id, method, &(pd_error){PD_UNAVAILABLE});
        return 0;
    }
    if (method == &pd_method_open_hold &&
        find_grant(self, message->hold->sandbox_id, &message->hold->open->grant, err) < 0)
        return -1;
    relay(self, message->id, method, request);
    return 0;
}

static int ask(questions *self, const from_proxy *message, pd_error *err)
{
    if (message->kind_case == ASKS(HOLD))
        return pass_step_on(self, message, err);
    if (self->open_count == MAX_OPEN_QUESTIONS)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                       "%d of this tenant's requests already wait for the credential broker",
                       MAX_OPEN_QUESTIONS);
    switch (message->kind_case) {
    case ASKS(LEASE_SECRETS):
        return ask_for_secrets(self, message, err);
    case ASKS(TAKE_PERMIT):
        return ask_for_permit(self, message, err);
    case ASKS(ISSUE_CERTIFICATE):
        return ask_for_certificate(self, message, err);
    case ASKS(DRAW_SHARE):
        return ask_for_share(self, message, err);
    default:
        return pd_fail(err, PD_UNIMPLEMENTED, "the gateway knows no such question");
    }
}

void questions_take(questions *self, const from_proxy *message)
{
    pd_error err;
    if (ask(self, message, &err) < 0)
        refuse(self, message->id, NULL, &err);
}

questions *questions_new(pd_rpc_channel *broker, pd_rpc_channel *governor, proxy_process *proxy,
                         const pd_map *sandboxes)
{
    questions *self = pd_new(questions);
    *self = (questions){broker, governor, proxy, sandboxes,
                        .certificates = {CERTIFICATE_COST_US, CERTIFICATE_BURST}};
    pd_list_init(&self->open);
    return self;
}

void questions_free(questions *self)
{
    if (!self)
        return;
    for (pd_list *node; (node = pd_list_shift(&self->open));) {
        struct question *open = PD_CONTAINER(node, struct question, node);
        pd_unary_cancel(open->call);
        free(open);
    }
    free(self);
}
