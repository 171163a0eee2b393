#include "services/governor/approvals/course.h"

#include "common/base/reason.h"
#include "common/message/enum.h"
#include "common/message/time.h"

static pd_enum_word word_of(const approval *self)
{
    return pd_enum_word_of(&paddock__v1__approval_state__descriptor, (int)self->state);
}

static int64_t patience_us(const approval *self)
{
    return pd_timestamp_us(self->expire_time) - pd_timestamp_us(self->create_time);
}

bool course_is_open(const approval *self)
{
    return self->state <= PD_APPROVAL(RELEASED);
}

static void end(approval *self, Paddock__V1__ApprovalState state, const char *detail,
                int64_t now_us, pd_arena *arena)
{
    self->state = state;
    self->detail = (char *)detail;
    self->end_time = pd_timestamp_new(arena, now_us);
}

void course_show(approval *self, int64_t now_us, pd_arena *arena)
{
    self->state = PD_APPROVAL(PENDING);
    self->expire_time = pd_timestamp_new(arena, now_us + patience_us(self));
    self->create_time = pd_timestamp_new(arena, now_us);
}

void course_expire(approval *self, int64_t now_us, pd_arena *arena)
{
    if (self->state == PD_APPROVAL(PENDING) && now_us >= pd_timestamp_us(self->expire_time))
        end(self, PD_APPROVAL(EXPIRED), "", now_us, arena);
}

int course_decide(approval *self, Paddock__V1__ApprovalDecision *decision, pd_arena *arena,
                  pd_error *err)
{
    int64_t now_us = pd_timestamp_us(decision->time);
    course_expire(self, now_us, arena);
    if (self->state != PD_APPROVAL(PENDING))
        return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_APPROVAL_NOT_PENDING,
                              "approval %s can no longer be decided: its state is %s%s%s", self->id,
                              word_of(self).text, *self->detail ? ", as " : "", self->detail);
    self->decision = decision;
    if (decision->approved)
        self->state = PD_APPROVAL(APPROVED);
    else
        end(self, PD_APPROVAL(DENIED), "", now_us, arena);
    return 0;
}

void course_poll(approval *self, int64_t now_us, pd_arena *arena)
{
    course_expire(self, now_us, arena);
    if (self->state == PD_APPROVAL(APPROVED))
        self->state = PD_APPROVAL(RELEASED);
}

int course_close(approval *self, Paddock__V1__ApprovalState outcome, uint32_t status,
                 const char *detail, int64_t now_us, pd_arena *arena, pd_error *err)
{
    bool may_have_left = outcome == PD_APPROVAL(SENT) || outcome == PD_APPROVAL(UNKNOWN);
    bool in_doubt = self->state == PD_APPROVAL(RELEASED) || self->state == PD_APPROVAL(UNKNOWN);
    if (!may_have_left && outcome != PD_APPROVAL(NOT_SENT))
        return pd_fail(err, PD_INVALID_ARGUMENT, "a hold closes as sent, unknown or not sent");
    if (may_have_left && !in_doubt && self->state != outcome)
        return pd_fail(err, PD_FAILED_PRECONDITION, "approval %s is not released: its state is %s",
                       self->id, word_of(self).text);
    if (self->state == outcome || !(in_doubt || course_is_open(self)))
        return 0;
    self->status = outcome == PD_APPROVAL(SENT) ? status : 0;
    end(self, outcome, detail, now_us, arena);
    return 0;
}

void course_lapse(approval *self, int64_t now_us, pd_arena *arena)
{
    if (self->state == PD_APPROVAL(RELEASED))
        end(self, PD_APPROVAL(UNKNOWN), "its gateway went away while sending it", now_us, arena);
    else if (course_is_open(self))
        end(self, PD_APPROVAL(NOT_SENT), "its gateway went away", now_us, arena);
}

const char *course_refusal(const approval *self, pd_arena *arena)
{
    if (course_is_open(self))
        return "";
    if (self->state == PD_APPROVAL(DENIED))
        return pd_arena_format(arena, "'%s' asks for an approval, and approval %s was denied%s%s",
                               self->rule, self->id, *self->decision->comment ? ": " : "",
                               self->decision->comment);
    if (self->state == PD_APPROVAL(EXPIRED))
        return pd_arena_format(arena,
                               "'%s' asks for an approval, and nobody decided approval %s within "
                               "%jd s. It was not sent; sending it again asks again",
                               self->rule, self->id, (intmax_t)(patience_us(self) / 1000000));
    return pd_arena_format(arena,
                           "approval %s has ended, as its gateway was out of touch for too long. "
                           "It was not sent; sending it again asks again",
                           self->id);
}
