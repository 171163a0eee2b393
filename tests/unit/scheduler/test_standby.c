/* The lists that gateways keep for an outage, on real tables. */
#include "common/message/message.h"
#include "paddock/internal/v1/directory.methods.h"
#include "paddock/internal/v1/standby.methods.h"
#include "paddock/v1/sandboxes.methods.h"
#include "tests/unit/db/postgres.h"
#include "tests/unit/scheduler/plane.h"

typedef Paddock__Internal__V1__NamedAnswer named_answer;

enum { MOST = 8 };

/* Reads all pages of two, and returns how many answers they had. */
static size_t list_all(const char *kind, const named_answer *answers[MOST])
{
    size_t count = 0;
    const char *token = "";
    do {
        const Paddock__Internal__V1__ListAnswersResponse *page =
            CALL(list_answers, "{'kind':'%s','pageSize':2,'pageToken':'%s'}", kind, token);
        assert_in_range(count + page->n_answers, 0, MOST);
        for (size_t i = 0; i < page->n_answers; i++)
            answers[count++] = page->answers[i];
        token = page->next_page_token;
    } while (*token);
    return count;
}

static const void *decode(const named_answer *answer, const pd_method *method)
{
    void *response;
    pd_error err;
    assert_ok(pd_message_decode(method->response, answer->response.data, answer->response.len,
                                &arena, &response, &err),
              &err);
    return response;
}

static void each_running_sandbox_is_listed_once_with_its_route(void **state)
{
    (void)state;
    const char *ids[7];
    for (size_t i = 0; i < PD_COUNT(ids); i++) {
        const Paddock__V1__CreateSandboxResponse *made = CALL(create_sandbox, "{}");
        ids[i] = made->sandbox->id;
    }
    CALL(pause_sandbox, "{'sandboxId':'%s'}", ids[0]);
    CALL(delete_sandbox, "{'sandboxId':'%s'}", ids[1]);
    const named_answer *answers[MOST];
    assert_int_equal(list_all("ANSWER_KIND_SANDBOX", answers), 5);
    for (size_t i = 0; i < 5; i++) {
        const Paddock__Internal__V1__ResolveSandboxResponse *listed =
            decode(answers[i], &pd_method_resolve_sandbox);
        const Paddock__Internal__V1__ResolveSandboxResponse *resolved =
            CALL(resolve_sandbox, "{'sandboxId':'%s'}", answers[i]->name);
        assert_true(i == 0 || strcmp(answers[i - 1]->name, answers[i]->name) < 0);
        assert_string_equal(listed->tenant_id, "t");
        assert_string_equal(listed->access_token, resolved->access_token);
        assert_int_equal(listed->route->generation, resolved->route->generation);
        assert_non_null(listed->route->lease);
    }
}

static void only_live_keys_are_listed(void **state)
{
    (void)state;
    plane_number("DELETE FROM api_keys");
    plane_number("INSERT INTO api_keys (id, tenant_id, name, role, prefix, hash, bootstrap, "
                 "  create_time, revoke_time, expire_time) "
                 "SELECT n, 'u', '', 1, '', decode('a' || n, 'hex'), false, now(), "
                 "  CASE n WHEN 2 THEN now() END, CASE n WHEN 4 THEN 'epoch'::timestamptz + "
                 "  interval '1 day' END FROM generate_series(1, 5) n");
    const named_answer *answers[MOST];
    assert_int_equal(list_all("ANSWER_KIND_KEY", answers), 3);
    for (size_t i = 0; i < 3; i++) {
        const Paddock__Internal__V1__ResolveKeyResponse *key =
            decode(answers[i], &pd_method_resolve_key);
        assert_string_equal(answers[i]->name, pd_arena_format(&arena, "a%zu", 2 * i + 1));
        assert_string_equal(key->key_id, answers[i]->name + 1);
        assert_string_equal(key->tenant_id, "u");
    }
    assert_contains(REFUSAL(list_answers, "{'kind':'ANSWER_KIND_KEY','pageSize':4097}"), "4096");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        plane_test(each_running_sandbox_is_listed_once_with_its_route),
        plane_test(only_live_keys_are_listed),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
