#include "services/tool-gateway/endpoint/hold.h"

#include <sodium.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/stream/unary.h"
#include "paddock/internal/v1/holding.methods.h"

/* The governor ends a hold that has been silent for 30 seconds. */
enum { POLL_MS = 500, POLL_TIMEOUT_MS = 5000, SILENCE_MS = 40000 };

/* It is in its job's arena. */
struct hold {
    job *owner;
    job_step *then;
    Paddock__Internal__V1__Hold key;
    char id[PD_ID_SIZE];
    uint8_t token[PD_HOLD_TOKEN_SIZE];

    pd_timer *timer;
    pd_unary *poll;
    int64_t heard_ms;
    bool is_decided;
    const char *refusal;
};

const char *hold_id(const struct hold *self)
{
    return self->id;
}

const char *hold_refusal(const struct hold *self)
{
    return self->refusal;
}

static int ask_governor(const struct hold *self, const pd_method *method, const void *request,
                        pd_error *err)
{
    struct gateway *gateway = self->owner->from.gateway;
    pd_autoarena pd_arena arena = {0};
    void *response;
    return gateway_ask(gateway, gateway->governor, method, 0, request, &arena, &response, err);
}

static void cut_piece(const pd_buffer *body, uint8_t digest[crypto_hash_sha256_BYTES],
                      Paddock__Internal__V1__HeldPiece *piece)
{
    size_t start = piece->index * PD_HELD_PIECE_SIZE, left = body->length - start;
    piece->data = (ProtobufCBinaryData){PD_MIN(left, PD_HELD_PIECE_SIZE), body->data + start};
    if (left > PD_HELD_PIECE_SIZE)
        return;
    crypto_hash_sha256(digest, body->data, body->length);
    piece->body_sha256 = (ProtobufCBinaryData){crypto_hash_sha256_BYTES, digest};
}

static int send_arguments(struct hold *self, Paddock__Internal__V1__OpenHoldRequest *first,
                          const json_t *arguments, pd_error *err)
{
    pd_autobuffer pd_buffer body = {0};
    pd_json_print(arguments, 0, &body);
    uint8_t digest[crypto_hash_sha256_BYTES];
    Paddock__Internal__V1__HeldPiece piece = PADDOCK__INTERNAL__V1__HELD_PIECE__INIT;
    Paddock__Internal__V1__ExtendHoldRequest more =
        PADDOCK__INTERNAL__V1__EXTEND_HOLD_REQUEST__INIT;
    first->hold = more.hold = &self->key;
    first->piece = more.piece = &piece;
    for (; piece.body_sha256.len == 0; piece.index++) {
        cut_piece(&body, digest, &piece);
        if ((piece.index ? ask_governor(self, &pd_method_extend_hold, &more, err)
                         : ask_governor(self, &pd_method_open_hold, first, err)) < 0)
            return -1;
    }
    return 0;
}

int hold_open(job *owner, const Paddock__V1__Tool *tool, const json_t *arguments,
              const pd_tool_verdict *verdict, job_step *then, pd_error *err)
{
    struct hold *self = pd_arena_new(&owner->request->arena, struct hold);
    *self = (struct hold){owner, then, PADDOCK__INTERNAL__V1__HOLD__INIT};
    pd_random_id(self->id);
    pd_random_bytes(self->token, sizeof self->token);
    self->key.approval_id = self->id;
    self->key.token = (ProtobufCBinaryData){sizeof self->token, self->token};

    Paddock__V1__HeldToolCall subject = PADDOCK__V1__HELD_TOOL_CALL__INIT;
    subject.server = tool->server;
    subject.tool = tool->name;
    Paddock__Internal__V1__OpenHoldRequest request = PADDOCK__INTERNAL__V1__OPEN_HOLD_REQUEST__INIT;
    request.grant = (char *)owner->grant;
    request.rule = (char *)verdict->rule;
    request.timeout_seconds = verdict->ask_timeout_seconds;
    request.subject_case = PADDOCK__INTERNAL__V1__OPEN_HOLD_REQUEST__SUBJECT_TOOL_CALL;
    request.tool_call = &subject;
    if (send_arguments(self, &request, arguments, err) < 0)
        return -1;
    owner->hold = self;
    return 0;
}

void hold_close(struct hold *self, Paddock__V1__ApprovalState state, const char *detail)
{
    Paddock__Internal__V1__CloseHoldRequest request =
        PADDOCK__INTERNAL__V1__CLOSE_HOLD_REQUEST__INIT;
    request.hold = &self->key;
    request.state = state;
    request.detail = (char *)detail;
    pd_error err;
    if (ask_governor(self, &pd_method_close_hold, &request, &err) < 0)
        pd_log_warn("approval %s is left to end by itself: %s", self->id, err.message);
}

/* Until then no step runs, so the arena is the loop's. */
static void decide(struct hold *self, const char *refusal)
{
    if (self->is_decided)
        return;
    self->is_decided = true;
    self->refusal = refusal ? pd_arena_strdup(&self->owner->request->arena, refusal) : NULL;
    job_resume(self->owner, self->then);
}

static void polled(void *user, const void *answer, const pd_error *err)
{
    struct hold *self = user;
    const Paddock__Internal__V1__PollHoldResponse *response = answer;
    self->poll = NULL;
    if (response)
        self->heard_ms = pd_monotonic_ms();
    if (err && (err->code == PD_NOT_FOUND || pd_monotonic_ms() - self->heard_ms > SILENCE_MS))
        decide(self,
               "the call waited for an approval, and the governor no longer answers for that");
    else if (response && response->state != PD_APPROVAL(PENDING))
        decide(self, response->state == PD_APPROVAL(RELEASED) ? NULL : response->refusal);
}

static void tick(void *user)
{
    struct hold *self = user;
    struct gateway *gateway = self->owner->from.gateway;
    if (gateway->draining)
        decide(self, "the tool-gateway stopped while the call waited for its approval; call again");
    else if (self->owner->cancelled)
        decide(self, "the sandbox stopped waiting");
    pd_timer_start(self->timer, POLL_MS);
    if (self->poll || self->refusal)
        return;
    Paddock__Internal__V1__PollHoldRequest request = PADDOCK__INTERNAL__V1__POLL_HOLD_REQUEST__INIT;
    request.hold = &self->key;
    self->poll =
        pd_unary_start(pd_rpc_open(gateway->governor.channel, &pd_method_poll_hold, NULL),
                       &request.base, pd_method_poll_hold.response, POLL_TIMEOUT_MS, polled, self);
}

void hold_watch(struct hold *self)
{
    self->heard_ms = pd_monotonic_ms();
    self->timer = pd_timer_new(self->owner->from.gateway->service->loop, tick, self);
    pd_timer_start(self->timer, POLL_MS);
}

void hold_stop(struct hold *self)
{
    if (!self)
        return;
    pd_unary_cancel(self->poll);
    pd_timer_free(self->timer);
}
