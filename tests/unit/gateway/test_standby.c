/* A cache of keys with a standby, and a scheduler whose every answer the test gives. */
#include <stdlib.h>

#include "common/message/message.h"
#include "paddock/internal/v1/directory.methods.h"
#include "paddock/internal/v1/standby.methods.h"
#include "services/api-gateway/dispatch/policy.h"
#include "services/api-gateway/dispatch/standby.h"
#include "tests/unit/unit.h"

enum { LIFETIME_MS = 5000, GRACE_MS = 60000, LATER_MS = 30000 };

struct fixture {
    pd_loop *loop;
    pd_arena arena;
    struct cache *cache;
    pd_stream *listing;
    pd_stream *lookup;
    bool served;
};

static pd_stream *open_call(void *user, const pd_method *method)
{
    struct fixture *fixture = user;
    pd_stream *caller;
    pd_stream **callee = method == &pd_method_list_answers ? &fixture->listing : &fixture->lookup;
    assert_null(*callee);
    pd_stream_pair(fixture->loop, &caller, callee);
    return caller;
}

static int64_t lifetime_ms(const void *response)
{
    (void)response;
    return LIFETIME_MS;
}

static int setup(void **state)
{
    static const struct standby_source keys = {PADDOCK__INTERNAL__V1__ANSWER_KIND__ANSWER_KIND_KEY,
                                               "key", 1};
    struct fixture *fixture = *state = pd_new(struct fixture);
    fixture->loop = pd_loop_new();
    fixture->cache = cache_new(&(struct cache_source){&pd_method_resolve_key, open_call,
                                                      lifetime_ms, PD_UNAUTHENTICATED, 8, 0,
                                                      fixture, GRACE_MS, .standby = &keys});
    return 0;
}

static int teardown(void **state)
{
    struct fixture *fixture = *state;
    cache_free(fixture->cache);
    pd_stream_cancel(fixture->listing);
    pd_stream_cancel(fixture->lookup);
    pd_loop_free(fixture->loop);
    pd_arena_done(&fixture->arena);
    free(fixture);
    return 0;
}

static void end_call(struct fixture *fixture, pd_stream **call, pd_code code)
{
    pd_stream_close(pd_take(*call), &(pd_error){code});
    pd_loop_turn(fixture->loop);
}

/* Answers with a page of one key. Returns the token that it was asked with. */
static const char *list(struct fixture *fixture, int64_t now_ms, char *name, char *next_token)
{
    cache_tend(fixture->cache, now_ms);
    Paddock__Internal__V1__ListAnswersRequest *request;
    while (pd_stream_receive(fixture->listing, pd_method_list_answers.request, &fixture->arena,
                             &request) == PD_STREAM_WAIT)
        pd_loop_turn(fixture->loop);
    key_record key = PADDOCK__INTERNAL__V1__RESOLVE_KEY_RESPONSE__INIT;
    key.key_id = name;
    pd_autobuffer pd_buffer bytes = {0};
    pd_message_encode(&key.base, &bytes);
    Paddock__Internal__V1__NamedAnswer answer = PADDOCK__INTERNAL__V1__NAMED_ANSWER__INIT;
    answer.name = name;
    answer.response = (ProtobufCBinaryData){bytes.length, (uint8_t *)bytes.data};
    Paddock__Internal__V1__ListAnswersResponse page =
        PADDOCK__INTERNAL__V1__LIST_ANSWERS_RESPONSE__INIT;
    page.n_answers = 1;
    page.answers = &(Paddock__Internal__V1__NamedAnswer *){&answer};
    page.next_page_token = next_token;
    pd_stream_send(fixture->listing, &page.base);
    end_call(fixture, &fixture->listing, PD_OK);
    return request->page_token;
}

static void fail_to_list(struct fixture *fixture, int64_t now_ms, pd_code code)
{
    cache_tend(fixture->cache, now_ms);
    end_call(fixture, &fixture->listing, code);
}

static void note_answer(void *user, const void *response, const pd_error *err)
{
    (void)err;
    ((struct fixture *)user)->served = response != NULL;
}

/* Whether a call is served whose lookup ends with `code`. */
static bool serves(struct fixture *fixture, const char *key, int64_t now_ms, pd_code code)
{
    static const Paddock__Internal__V1__ResolveKeyRequest request =
        PADDOCK__INTERNAL__V1__RESOLVE_KEY_REQUEST__INIT;
    struct cache_waiter waiter = {.done = note_answer, .user = fixture};
    assert_int_equal(cache_fetch(fixture->cache, key, &request.base, now_ms, &waiter, NULL), 0);
    end_call(fixture, &fixture->lookup, code);
    assert_true(pd_list_empty(&waiter.link));
    return fixture->served;
}

static void it_serves_only_once_a_lookup_has_failed_and_until_the_grace_ends(void **state)
{
    struct fixture *fixture = *state;
    assert_string_equal(list(fixture, 0, "a", "next"), "");
    assert_string_equal(list(fixture, 1000, "b", ""), "next");
    fail_to_list(fixture, 2000, PD_UNAVAILABLE);
    fail_to_list(fixture, LATER_MS, PD_DEADLINE_EXCEEDED);
    assert_null(cache_get(fixture->cache, "a", LATER_MS));
    assert_true(serves(fixture, "a", LATER_MS, PD_UNAVAILABLE));
    assert_non_null(cache_get(fixture->cache, "a", LATER_MS));
    assert_false(serves(fixture, "unknown", LATER_MS, PD_UNAVAILABLE));
    assert_null(cache_get(fixture->cache, "a", GRACE_MS));
    assert_false(serves(fixture, "b", 1000 + GRACE_MS, PD_UNAVAILABLE));
}

static void what_a_round_leaves_out_is_gone(void **state)
{
    struct fixture *fixture = *state;
    list(fixture, 0, "a", "");
    cache_tend(fixture->cache, 1999);
    assert_null(fixture->listing); /* after a round of one page, it waits longer */
    list(fixture, 2000, "b", "");
    assert_false(serves(fixture, "a", 2000, PD_UNAVAILABLE));
    assert_true(serves(fixture, "b", 2000, PD_UNAVAILABLE));
}

static void a_refusal_of_the_schedulers_is_final(void **state)
{
    struct fixture *fixture = *state;
    list(fixture, 0, "a", "");
    assert_false(serves(fixture, "a", 1, PD_UNAUTHENTICATED));
    assert_false(serves(fixture, "a", 2, PD_UNAVAILABLE));
}

static void an_answer_that_was_old_before_the_outage_does_not_serve(void **state)
{
    struct fixture *fixture = *state;
    list(fixture, 0, "a", "next");
    list(fixture, LIFETIME_MS - 1000, "b", "next");
    fail_to_list(fixture, LIFETIME_MS, PD_UNAVAILABLE);
    assert_false(serves(fixture, "a", LATER_MS, PD_UNAVAILABLE));
    assert_true(serves(fixture, "b", LATER_MS, PD_UNAVAILABLE));
}

static void a_scheduler_that_has_no_lists_is_not_away(void **state)
{
    struct fixture *fixture = *state;
    list(fixture, 0, "a", "");
    fail_to_list(fixture, 2000, PD_UNIMPLEMENTED);
    fail_to_list(fixture, LATER_MS, PD_UNAVAILABLE);
    assert_false(serves(fixture, "a", LATER_MS, PD_UNAVAILABLE));
}

static void nor_is_one_that_answers_lookups(void **state)
{
    struct fixture *fixture = *state;
    list(fixture, 0, "a", "");
    fail_to_list(fixture, 2000, PD_DEADLINE_EXCEEDED);
    assert_false(serves(fixture, "unknown", LATER_MS, PD_UNAUTHENTICATED));
    assert_false(serves(fixture, "a", LATER_MS, PD_UNAVAILABLE));
}

#define test(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        test(it_serves_only_once_a_lookup_has_failed_and_until_the_grace_ends),
        test(what_a_round_leaves_out_is_gone),
        test(a_refusal_of_the_schedulers_is_final),
        test(an_answer_that_was_old_before_the_outage_does_not_serve),
        test(a_scheduler_that_has_no_lists_is_not_away),
        test(nor_is_one_that_answers_lookups),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
