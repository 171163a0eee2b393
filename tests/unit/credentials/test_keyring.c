/* Leases over time. */
#include "services/egress-gateway/credentials/lending.h"
#include "tests/unit/credentials/stage.h"

#define SECRET(id, binding, value)                                                                 \
    "{'secret': {'id': '" id "', 'name': 'Key', 'binding': {" binding "}}, "                       \
    "'value': {'token': '" value "'}}"
#define BOUND "'hosts': ['a.test']"
#define USE "authorization: paddock.key.placeholder"

static stage *prepared(void **state)
{
    stage *self = *state;
    stage_secrets(self, SECRET("one", BOUND, "first-value"));
    stage_policy(self, "{'secrets': ['KEY']}");
    stage_wait(self, 0);
    return self;
}

static const char *value_now(stage *self)
{
    trip *made = get(self, "https://a.test/", USE);
    const char *value = pd_arena_strdup(&self->arena, sent_header(made, "authorization"));
    trip_end(made);
    return value;
}

static void count_call(void *user)
{
    (*(int *)user)++;
}

static void a_sandbox_without_secrets_never_asks(void **state)
{
    stage *self = *state;
    assert_false(keyring_concerns(self->owner.secrets, "a.test"));
    stage_policy(self, "{'setHeaders': [{'host': 'b.test', 'headers': {'X-Team': 'red'}}]}");
    assert_null(keyring_learn(self->owner.secrets, count_call, NULL));
    assert_false(keyring_concerns(self->owner.secrets, "a.test"));
    assert_true(keyring_concerns(self->owner.secrets, "b.test"));
    assert_string_equal(sent_header(get(self, "https://b.test/", USE), "x-team"), "red");
    stage_wait(self, 10000);
    assert_int_equal(self->lease_count, 0);
}

static void every_host_is_concerned_until_the_bindings_are_known(void **state)
{
    stage *self = *state;
    stage_secrets(self, SECRET("one", BOUND, "first-value"));
    stage_policy(self, "{'secrets': ['KEY']}");
    int calls = 0;
    assert_true(keyring_concerns(self->owner.secrets, "b.test"));
    assert_non_null(keyring_learn(self->owner.secrets, count_call, &calls));
    keyring_wait_cancel(keyring_learn(self->owner.secrets, count_call, &calls));
    stage_wait(self, 0);
    assert_int_equal(calls, 1);
    assert_int_equal(self->lease_count, 1);
    assert_false(keyring_concerns(self->owner.secrets, "b.test"));
    assert_true(keyring_concerns(self->owner.secrets, "a.test"));
    assert_null(keyring_learn(self->owner.secrets, count_call, &calls));
}

static void busy_traffic_never_waits(void **state)
{
    stage *self = prepared(state);
    self->answer_delay_ms = 200;
    for (int i = 0; i < 100; i++, stage_wait(self, 90))
        assert_string_equal(value_now(self), "first-value");
    assert_in_range(self->lease_count, 9000 / LEASE_MS, 9000 / REFRESH_MS + 2);
}

static void an_idle_keyring_lets_go_and_stops_asking(void **state)
{
    stage *self = prepared(state);
    value_now(self);
    stage_wait(self, REFRESH_MS);
    lease *last = lease_hold(keyring_lease(self->owner.secrets));
    stage_wait(self, 2 * LEASE_MS);
    assert_int_equal(last->holders, 1);
    lease_release(last);
    size_t asked = self->lease_count;
    stage_wait(self, 60000);
    assert_int_equal(self->lease_count, asked);
    assert_string_equal(value_now(self), "first-value");
}

static void no_old_value_is_sent_after_a_lease_whatever_the_delays(void **state)
{
    stage *self = prepared(state);
    uint64_t seed = 5;
    for (int round = 0; round < 60; round++) {
        char *value = pd_arena_format(&self->arena, "value-%d", round);
        stage_secrets(self, pd_arena_format(&self->arena, SECRET("one", BOUND, "%s"), value));
        for (int64_t passed = 0, step; passed < LEASE_MS; passed += step) {
            self->answer_delay_ms = (int64_t)(next_random(&seed) % 700);
            trip_end(get(self, "https://a.test/", USE));
            step = 1 + (int64_t)(next_random(&seed) % (uint64_t)(LEASE_MS - passed));
            stage_wait(self, step);
        }
        trip *made = get(self, "https://a.test/", USE);
        for (int step = 0; step < 20 && !made->ready; step++)
            stage_wait(self, 100);
        assert_string_equal(sent_header(made, "authorization"), value);
        trip_end(made);
    }
}

static void answers_that_come_too_late_are_never_used(void **state)
{
    stage *self = prepared(state);
    stage_wait(self, LEASE_MS);
    self->answer_delay_ms = LEASE_MS;
    trip *made = get(self, "https://a.test/", USE);
    stage_wait(self, 5000);
    assert_false(made->ready);
    assert_int_equal(made->refusal.code, PD_UNAVAILABLE);
    assert_contains(made->refusal.message, "too slowly");
}

static void without_the_broker_only_what_needs_it_fails(void **state)
{
    stage *self = prepared(state);
    self->broker_is_down = true;
    stage_wait(self, LEASE_MS);
    assert_int_equal(get(self, "https://a.test/", USE)->refusal.code, PD_UNAVAILABLE);
    /* Its response could not be scrubbed. */
    assert_int_equal(get(self, "https://a.test/", "")->refusal.code, PD_UNAVAILABLE);
    assert_null(keyring_learn(self->owner.secrets, count_call, NULL));
    assert_false(
        loan_is_needed(&self->owner, &trip_new(self, "GET", "https://b.test/", "")->request));
    self->broker_is_down = false;
    assert_string_equal(value_now(self), "first-value");
}

static void an_open_exchange_outlasts_a_short_outage_only(void **state)
{
    stage *self = prepared(state);
    trip *open = get(self, "https://a.test/", USE);
    trip *without = get(self, "https://a.test/", "");
    self->broker_is_down = true;
    stage_wait(self, GRACE_MS);
    self->broker_is_down = false;
    stage_wait(self, 2 * GRACE_MS);
    assert_int_equal(open->refusal.code, PD_OK);
    self->broker_is_down = true;
    stage_wait(self, LEASE_MS + GRACE_MS);
    assert_int_equal(open->refusal.code, PD_UNAVAILABLE);
    assert_int_equal(without->refusal.code, PD_OK);
}

static void revocation_cuts_the_exchanges_that_used_the_secret(void **state)
{
    static const struct {
        const char *secrets, *cause;
    } cases[] = {
        {"", "deleted"},
        {SECRET("two", BOUND, "first-value"), "deleted"},
        {SECRET("one", "'hosts': ['b.test']", "first-value"), "host"},
        {SECRET("one", BOUND ", 'methods': ['PUT']", "first-value"), "method"},
        {SECRET("one", BOUND, "second-value"), NULL},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        stage *self = prepared(state);
        stage_wait(self, LEASE_MS);
        trip *open = get(self, "https://a.test/", USE);
        trip *without = get(self, "https://a.test/", "");
        stage_wait(self, 30000);
        stage_secrets(self, cases[i].secrets);
        stage_wait(self, LEASE_MS);
        assert_int_equal(open->refusal.code, cases[i].cause ? PD_PERMISSION_DENIED : PD_OK);
        assert_contains(open->refusal.message, cases[i].cause ? cases[i].cause : "");
        assert_int_equal(without->refusal.code, PD_OK);
        trip_end(open);
        trip_end(without);
    }
}

static void a_policy_without_the_secret_cuts_at_once(void **state)
{
    stage *self = prepared(state);
    trip *open = get(self, "https://a.test/", USE);
    stage_policy(self, "{'secrets': ['other', 'key']}");
    assert_int_equal(open->refusal.code, PD_OK);
    stage_policy(self, "{'secrets': ['other']}");
    assert_int_equal(open->refusal.code, PD_PERMISSION_DENIED);
    assert_string_equal(value_now(self), "paddock.key.placeholder");
}

static void end_both(void *user, const pd_error *refusal)
{
    trip **both = user;
    for (int i = 0; refusal && i < 2; i++)
        trip_end(pd_take(both[i]));
}

static void a_cut_may_end_other_loans(void **state)
{
    stage *self = prepared(state);
    trip *both[2];
    for (int i = 0; i < 2; i++) {
        both[i] = trip_new(self, "GET", "https://a.test/", USE);
        both[i]->borrowed = loan_start(&self->owner, &both[i]->request, end_both, both);
    }
    stage_wait(self, 0);
    stage_policy(self, "{}");
    assert_null(both[1]);
}

static void a_long_response_is_searched_for_newer_values_too(void **state)
{
    stage *self = prepared(state);
    trip *open = get(self, "https://a.test/", USE);
    stage_secrets(self, SECRET("one", BOUND, "later-value"));
    stage_wait(self, LEASE_MS);
    pd_http_header *fields = parse_headers("seen: first-value, later-value", &self->arena);
    assert_string_equal(loan_scrub_fields(open->borrowed, fields)->value,
                        "***********, ***********");
}

static void a_scrubbed_name_is_still_a_name(void **state)
{
    stage *self = prepared(state);
    trip *open = get(self, "https://a.test/", USE);
    stage_secrets(self, SECRET("one", BOUND, "jzjjzj"));
    stage_wait(self, LEASE_MS);
    pd_http_header *its_base64 = parse_headers("x-anpqanpq: 1", &self->arena);
    assert_string_equal(loan_scrub_fields(open->borrowed, its_base64)->name, "x-kioqkioq");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        stage_test(a_scrubbed_name_is_still_a_name),
        stage_test(a_sandbox_without_secrets_never_asks),
        stage_test(every_host_is_concerned_until_the_bindings_are_known),
        stage_test(busy_traffic_never_waits),
        stage_test(an_idle_keyring_lets_go_and_stops_asking),
        stage_test(no_old_value_is_sent_after_a_lease_whatever_the_delays),
        stage_test(answers_that_come_too_late_are_never_used),
        stage_test(without_the_broker_only_what_needs_it_fails),
        stage_test(an_open_exchange_outlasts_a_short_outage_only),
        stage_test(revocation_cuts_the_exchanges_that_used_the_secret),
        stage_test(a_policy_without_the_secret_cuts_at_once),
        stage_test(a_cut_may_end_other_loans),
        stage_test(a_long_response_is_searched_for_newer_values_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
