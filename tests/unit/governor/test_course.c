/* The pure parts of approvals and webhooks. */
#include "common/base/reason.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "services/governor/approvals/course.h"
#include "services/governor/webhooks/courier.h"
#include "services/governor/webhooks/signature.h"
#include "tests/unit/unit.h"

#define SECOND INT64_C(1000000)

static approval *pending(pd_arena *arena)
{
    approval *made = pd_message_new(arena, &paddock__v1__approval__descriptor);
    made->create_time = pd_timestamp_new(arena, 1 * SECOND);
    made->expire_time = pd_timestamp_new(arena, 11 * SECOND);
    course_show(made, 5 * SECOND, arena);
    return made;
}

static int decide(approval *self, bool approved, int64_t now_us, pd_arena *arena, pd_error *err)
{
    Paddock__V1__ApprovalDecision *decision =
        pd_message_new(arena, &paddock__v1__approval_decision__descriptor);
    decision->approved = approved;
    decision->time = pd_timestamp_new(arena, now_us);
    return course_decide(self, decision, arena, err);
}

static void the_time_for_a_decision_begins_when_it_is_shown(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    approval *timely = pending(&arena), *late = pending(&arena);
    pd_error err;
    assert_ok(decide(timely, true, 15 * SECOND - 1, &arena, &err), &err);
    course_poll(timely, 99 * SECOND, &arena);
    assert_int_equal(timely->state, PD_APPROVAL(RELEASED));

    assert_int_equal(decide(late, true, 15 * SECOND, &arena, &err), -1);
    assert_true(pd_error_is(&err, PD_REASON_APPROVAL_NOT_PENDING));
    assert_contains(course_refusal(late, &arena), "within 10 s");
}

static void take_any_step(approval *self, uint64_t *seed, int64_t now_us, pd_arena *arena)
{
    uint64_t step = next_random(seed) % 8;
    if (step < 3)
        decide(self, step < 2, now_us, arena, NULL);
    else if (step < 6)
        course_poll(self, now_us, arena);
    else if (step == 6)
        course_close(self, next_random(seed) % 9, 200, "", now_us, arena, NULL);
    else
        course_lapse(self, now_us, arena);
}

static void in_any_order_only_what_is_approved_is_released_and_only_once(void **state)
{
    (void)state;
    uint64_t seed = 1;
    int ends[PD_APPROVAL(NOT_SENT) + 1] = {0};
    for (int run = 0; run < 5000; run++) {
        pd_autoarena pd_arena arena = {0};
        approval *self = pending(&arena);
        int releases = 0;
        for (int64_t now_us = 5 * SECOND; now_us < 60 * SECOND;) {
            const approval before = *self;
            now_us += (int64_t)(next_random(&seed) % 12) * SECOND;
            take_any_step(self, &seed, now_us, &arena);
            releases += self->state == PD_APPROVAL(RELEASED) && before.state != self->state;
            if (!course_is_open(&before) && before.state != PD_APPROVAL(UNKNOWN))
                assert_int_equal(self->state, before.state);
            assert_true(!before.decision || self->decision == before.decision);
            assert_int_equal(course_is_open(self), !self->end_time);
        }
        assert_in_range(releases, 0, self->decision && self->decision->approved);
        if (self->state == PD_APPROVAL(SENT) || self->state == PD_APPROVAL(UNKNOWN))
            assert_int_equal(releases, 1);
        ends[self->state]++;
    }
    for (size_t end = PD_APPROVAL(SENT); end < PD_COUNT(ends); end++)
        assert_true(ends[end] > 0);
}

/* The example of the Standard Webhooks specification. */
static void a_signature_is_the_standard_one(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    assert_string_equal(webhook_sign("whsec_"
                                     "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
                                     "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330,
                                     "{\"test\": 2432232314}", &arena, NULL),
                        "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
}

static void a_message_is_tried_for_about_a_day(void **state)
{
    (void)state;
    int64_t total_ms = 0;
    for (int64_t attempt = 1; courier_pause_ms(attempt); attempt++)
        total_ms += courier_pause_ms(attempt);
    assert_int_equal(total_ms / 3600000, 24);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_time_for_a_decision_begins_when_it_is_shown),
        cmocka_unit_test(in_any_order_only_what_is_approved_is_released_and_only_once),
        cmocka_unit_test(a_signature_is_the_standard_one),
        cmocka_unit_test(a_message_is_tried_for_about_a_day),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
