#include "services/egress-gateway/inspect/hold.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "services/egress-gateway/base/uplink.h"
#include "services/egress-gateway/inspect/held_body.h"
#include "services/egress-gateway/inspect/held_head.h"
#include "services/egress-gateway/inspect/passage.h"

enum {
    TICK_MS = 500,
    /* For a governor that does not answer while a body moves. */
    PATIENCE_MS = 30000,
    MAX_UPLOAD_MINUTES = 10,
};

typedef Paddock__Internal__V1__ProxyToGateway__HoldStep hold_step;
typedef Paddock__Internal__V1__GatewayToProxy__HoldAnswer hold_answer;
typedef void answer_taker(hold *self, const hold_answer *answer);

typedef enum phase { STORING, WAITING, RELEASED, REPORTED } phase;

struct hold {
    hold_spec spec;
    char id[PD_ID_SIZE];
    uint8_t token[PD_HOLD_TOKEN_SIZE];
    Paddock__Internal__V1__Hold name;
    phase phase;
    int64_t deadline_ms; /* for the body; then for the decision */
    held_body body;
    bool shown;

    /* It asks one question at a time, and after a failure none until the next tick. */
    uplink_call *question;
    answer_taker *take_answer; /* of the last question; NULL before the first */
    pd_timer *tick;
    bool poll_due;
    bool resting;
    int64_t failing_since_ms; /* 0 while it gets answers */

    pd_stream *feed; /* the hold's end of `outlet` */
    pd_stream *outlet;
    uint32_t fed_count;
};

static void advance(void *user);

/* The hold is gone when this returns. */
static void refuse(hold *self, pd_code code, const char *why)
{
    pd_error refusal;
    pd_error_set(&refusal, code, "", "%s", why);
    self->spec.changed(self->spec.user, &refusal);
}

/* Whether the governor has refused, and not merely failed to answer. */
static bool is_final(pd_code code)
{
    return code != PD_UNAVAILABLE && code != PD_DEADLINE_EXCEEDED && code != PD_CANCELLED &&
           code != PD_UNKNOWN && code != PD_INTERNAL;
}

static bool is_out_of_patience(const hold *self, int64_t now_ms)
{
    if (self->phase == WAITING)
        return now_ms > self->deadline_ms;
    return now_ms - self->failing_since_ms > PATIENCE_MS;
}

static void take_failure(hold *self, const pd_error *failure)
{
    int64_t now_ms = pd_monotonic_ms();
    self->resting = true;
    if (!self->failing_since_ms)
        self->failing_since_ms = now_ms;
    /* With all of its body on the way, the request no longer needs the governor. */
    if (self->phase == RELEASED && self->fed_count == held_body_stored_count(&self->body))
        return;
    if (!is_final(failure->code) && !is_out_of_patience(self, now_ms))
        return;
    bool guests_doing =
        failure->code == PD_RESOURCE_EXHAUSTED || failure->code == PD_INVALID_ARGUMENT;
    pd_autofree char *why = pd_format("it needs an approval, and %s", failure->message);
    refuse(self, guests_doing ? failure->code : PD_UNAVAILABLE, why);
}

static void answered(void *user, const Paddock__Internal__V1__GatewayToProxy *answer,
                     const pd_error *failure)
{
    hold *self = user;
    self->question = NULL;
    if (failure) {
        take_failure(self, failure);
        return;
    }
    pd_assert(answer->kind_case == PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__KIND_HOLD);
    self->failing_since_ms = 0;
    self->take_answer(self, answer->hold);
}

/* Without `take_answer`, none is awaited. */
static void send_step(hold *self, hold_step *step, answer_taker *take_answer)
{
    Paddock__Internal__V1__ProxyToGateway message = PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__INIT;
    message.kind_case = PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_HOLD;
    message.hold = step;
    step->sandbox_id = (char *)self->spec.owner->id;
    self->take_answer = take_answer;
    if (take_answer)
        self->question = uplink_ask(self->spec.owner->gateway, &message, answered, self);
    else
        uplink_tell(self->spec.owner->gateway, &message);
}

#define SEND_STEP(self, NAME, field, request, take_answer)                                         \
    do {                                                                                           \
        hold_step step = PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__HOLD_STEP__INIT;                 \
        step.step_case = PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__HOLD_STEP__STEP_##NAME;          \
        step.field = (request);                                                                    \
        step.field->hold = &(self)->name;                                                          \
        send_step(self, &step, take_answer);                                                       \
    } while (0)

static void take_stored(hold *self, const hold_answer *answer)
{
    (void)answer;
    pd_error err;
    if (held_body_note_stored(&self->body)) {
        self->phase = WAITING;
        self->shown = true;
        self->deadline_ms = pd_monotonic_ms() + self->spec.seconds * INT64_C(1000);
    } else if (hold_take_body(self, &err) < 0) {
        refuse(self, err.code, err.message);
    }
}

static void store(hold *self)
{
    Paddock__Internal__V1__HeldPiece piece = PADDOCK__INTERNAL__V1__HELD_PIECE__INIT;
    if (!held_body_next(&self->body, &piece))
        return;
    if (piece.index > 0) {
        Paddock__Internal__V1__ExtendHoldRequest extend =
            PADDOCK__INTERNAL__V1__EXTEND_HOLD_REQUEST__INIT;
        extend.piece = &piece;
        SEND_STEP(self, EXTEND, extend, &extend, take_stored);
        return;
    }
    pd_autoarena pd_arena arena = {0};
    Paddock__Internal__V1__OpenHoldRequest open = PADDOCK__INTERNAL__V1__OPEN_HOLD_REQUEST__INIT;
    open.rule = (char *)self->spec.rule;
    open.timeout_seconds = self->spec.seconds;
    open.subject_case = PADDOCK__INTERNAL__V1__OPEN_HOLD_REQUEST__SUBJECT_REQUEST;
    open.request = held_head(self->spec.exchange, self->spec.authority, &arena);
    open.piece = &piece;
    SEND_STEP(self, OPEN, open, &open, take_stored);
}

static void feed(hold *self, pd_buffer *piece)
{
    if (piece->length > 0)
        pd_stream_send_bytes(self->feed, piece);
    if (++self->fed_count == held_body_stored_count(&self->body))
        pd_stream_end(self->feed);
}

static void take_piece(hold *self, const hold_answer *answer)
{
    if (!answer->read || !held_body_has(&self->body, self->fed_count, answer->read->data)) {
        refuse(self, PD_DATA_LOSS, "its body has changed since it was approved");
        return;
    }
    pd_autobuffer pd_buffer piece = {0};
    pd_buffer_append(&piece, answer->read->data.data, answer->read->data.len);
    feed(self, &piece);
    advance(self);
}

static void release(hold *self)
{
    self->phase = RELEASED;
    pd_stream_pair(self->spec.owner->loop, &self->feed, &self->outlet);
    pd_stream_watch(self->feed, advance, self);
    feed(self, &self->body.first);
    self->spec.changed(self->spec.user, NULL);
}

static void take_state(hold *self, const hold_answer *answer)
{
    pd_assert(answer->poll);
    bool released = answer->poll->state == PD_APPROVAL(RELEASED);
    /* If the answer to its last piece was lost, it first stores that again. */
    if (self->phase == RELEASED || answer->poll->state == PD_APPROVAL(PENDING) ||
        (released && self->phase == STORING))
        advance(self);
    else if (released)
        release(self);
    else
        refuse(self, PD_PERMISSION_DENIED, answer->poll->refusal);
}

static void advance(void *user)
{
    hold *self = user;
    uint32_t stored_count = held_body_stored_count(&self->body);
    if (self->question || self->resting || self->phase == REPORTED)
        return;
    if (self->poll_due && stored_count > 0) {
        Paddock__Internal__V1__PollHoldRequest poll =
            PADDOCK__INTERNAL__V1__POLL_HOLD_REQUEST__INIT;
        self->poll_due = false;
        SEND_STEP(self, POLL, poll, &poll, take_state);
    } else if (self->phase == STORING) {
        store(self);
    } else if (self->phase == RELEASED && self->fed_count < stored_count &&
               pd_stream_writable(self->feed)) {
        Paddock__Internal__V1__ReadHoldRequest read =
            PADDOCK__INTERNAL__V1__READ_HOLD_REQUEST__INIT;
        read.index = self->fed_count;
        SEND_STEP(self, READ, read, &read, take_piece);
    }
}

static void on_tick(void *user)
{
    hold *self = user;
    if (self->phase == STORING && pd_monotonic_ms() > self->deadline_ms) {
        pd_autofree char *why =
            pd_format("it needs an approval, and its body has not ended within %d minutes",
                      MAX_UPLOAD_MINUTES);
        refuse(self, PD_INVALID_ARGUMENT, why);
        return;
    }
    pd_timer_start(self->tick, TICK_MS);
    self->resting = false;
    /* Slow polls must not take every turn from the body. */
    self->poll_due = !self->question || self->take_answer != take_state;
    advance(self);
}

int hold_take_body(hold *self, pd_error *err)
{
    const pd_http_exchange *exchange = self->spec.exchange;
    if (held_body_fill(&self->body, exchange->body, err) < 0)
        return -1;
    if (self->body.whole && size_of_fields(exchange->trailers) > 0)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "it needs an approval, so it may have no trailers");
    advance(self);
    return 0;
}

hold *hold_start(const hold_spec *spec, pd_error *err)
{
    if (held_body_check_size((uint64_t)PD_MAX(spec->exchange->content_length, 0), err) < 0)
        return NULL;
    hold *self = pd_new(hold);
    *self = (hold){.spec = *spec,
                   .name = PADDOCK__INTERNAL__V1__HOLD__INIT,
                   .deadline_ms = pd_monotonic_ms() + MAX_UPLOAD_MINUTES * INT64_C(60000)};
    pd_random_id(self->name.approval_id = self->id);
    self->name.token = (ProtobufCBinaryData){sizeof self->token, self->token};
    pd_random_bytes(self->token, sizeof self->token);
    held_body_init(&self->body);
    self->tick = pd_timer_new(spec->owner->loop, on_tick, self);
    pd_timer_start(self->tick, TICK_MS);
    return self;
}

void hold_report(hold *self, bool left, int status, const char *why)
{
    bool may_be_open = self->take_answer != NULL;
    if (self->phase == REPORTED)
        return;
    self->phase = REPORTED;
    uplink_cancel(pd_take(self->question));
    pd_timer_stop(self->tick);
    if (!may_be_open)
        return;
    pd_autofree char *detail = pd_strdup(why && !status ? why : "");
    pd_utf8_repair(detail);
    Paddock__Internal__V1__CloseHoldRequest close = PADDOCK__INTERNAL__V1__CLOSE_HOLD_REQUEST__INIT;
    close.state = status ? PD_APPROVAL(SENT) : left ? PD_APPROVAL(UNKNOWN) : PD_APPROVAL(NOT_SENT);
    close.status = (uint32_t)status;
    close.detail = detail;
    SEND_STEP(self, CLOSE, close, &close, NULL);
}

void hold_free(hold *self)
{
    if (!self)
        return;
    pd_assert(self->phase == REPORTED);
    pd_stream_cancel(self->outlet);
    pd_stream_cancel(self->feed);
    pd_timer_free(self->tick);
    held_body_done(&self->body);
    free(self);
}

const char *hold_id(const hold *self)
{
    return self->shown ? self->id : "";
}

pd_stream *hold_body(const hold *self)
{
    return self->outlet;
}
