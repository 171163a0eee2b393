#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/call/rights.h"
#include "common/chain/chain.h"
#include "paddock/v1/processes.methods.h"
#include "paddock/v1/sandboxes.methods.h"
#include "paddock/v1/secrets.methods.h"
#include "tests/unit/unit.h"

#define AND(chain, kind, ...)                                                                      \
    pd_chain_extend(chain, (pd_chain_link){PD_LINK_KIND(kind), __VA_ARGS__}, &arena)

static pd_arena arena;

static int teardown(void **state)
{
    (void)state;
    pd_arena_done(&arena);
    return 0;
}

static pd_chain *user(const char *subject, const char *provider)
{
    return pd_chain_begin("ada", (pd_chain_link){PD_LINK_KIND(USER), subject, "Ada", provider},
                          &arena);
}

static void a_long_line_of_forks_keeps_its_root_and_its_last_four(void **state)
{
    (void)state;
    const pd_chain *agent = AND(user("u1", "okta"), AGENT, "k1", "bot");
    const pd_chain *root = AND(agent, SANDBOX, "s0"), *chain = root;
    for (int i = 1; i <= 100; i++)
        chain = AND(chain, FORK, pd_arena_format(&arena, "f%d", i));
    assert_string_equal(pd_chain_text(chain, &arena),
                        "user Ada (ada) > agent bot > sandbox s0 > 96 more > fork f97 > fork f98 > "
                        "fork f99 > fork f100");
    assert_string_equal(pd_chain_text(root, &arena), "user Ada (ada) > agent bot > sandbox s0");
    assert_string_equal(pd_chain_root_sandbox(chain), "s0");
    assert_string_equal(pd_chain_agent(chain), "k1");
    assert_true(pd_chain_descends(chain, agent));
}

static void no_two_subjects_share_a_spiffe_id(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"a.b-C", "a.b-C"},
        {"a|b", "a_7cb"},
        {"a_7cb", "a_5f7cb"},
        {"..", "_2e."},
        {"x/agent/k", "x_2fagent_2fk"},
        {"\xc3\xa9", "_c3_a9"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        const char *id = pd_chain_spiffe_id(AND(user(cases[i][0], "p"), SANDBOX, "s"), "t", &arena);
        assert_string_equal(
            id, pd_arena_format(&arena, "spiffe://t.paddock/user/p/%s/sandbox/s", cases[i][1]));
        assert_true(pd_is_own_spiffe_id(id));
    }
    assert_false(pd_is_own_spiffe_id("spiffe://example.org/t.paddock/x"));
    assert_false(pd_is_own_spiffe_id("spiffe://"));
}

static void a_name_is_cut_between_characters_and_stays_one_line(void **state)
{
    (void)state;
    const pd_chain *chain = AND(NULL, KEY, "k", pd_arena_format(&arena, "a\n%061d\xc3\xa9", 0));
    assert_string_equal(chain->links[0]->name, pd_arena_format(&arena, "a %061d", 0));
}

static void a_chain_survives_packing_and_rubbish_is_refused(void **state)
{
    (void)state;
    const pd_chain *chain = AND(user("u1", "okta"), AGENT, "k1", "bot");
    const pd_chain *again = pd_chain_unpack(pd_chain_pack(chain, &arena), &arena, NULL);
    assert_true(pd_chain_descends(again, chain) && pd_chain_descends(chain, again));
    assert_string_equal(again->owner, "ada");
    assert_int_equal(pd_chain_unpack(NULL, &arena, NULL)->n_links, 0);
    assert_string_equal(pd_chain_pack(NULL, &arena), "");
    assert_null(pd_chain_unpack("not base64", &arena, NULL));
    assert_null(pd_chain_unpack("____", &arena, NULL));
}

static bool may_use(const pd_chain *key, const pd_chain *maker)
{
    pd_error err;
    if (pd_agent_check_sandbox(key, AND(maker, SANDBOX, "s"), "s", &err) == 0)
        return true;
    assert_true(pd_error_is(&err, PD_REASON_OUT_OF_SCOPE));
    return false;
}

static void an_agent_reaches_down_its_chain_and_neither_up_nor_sideways(void **state)
{
    (void)state;
    const pd_chain *ada = user("u1", "okta"), *agent = AND(ada, AGENT, "k1");
    assert_true(may_use(agent, agent));
    assert_true(may_use(agent, AND(agent, AGENT, "k2")));
    assert_true(may_use(ada, agent) && may_use(NULL, agent));
    assert_false(may_use(agent, ada) || may_use(agent, NULL));
    assert_false(may_use(AND(agent, AGENT, "k2"), agent));
    assert_false(may_use(agent, AND(ada, AGENT, "k2")));
    assert_false(may_use(agent, AND(user("u1", "other"), AGENT, "k1")));

    assert_int_equal(pd_agent_check_method(agent, &pd_method_create_sandbox, NULL), 0);
    assert_int_equal(pd_agent_check_method(agent, &pd_method_start_process, NULL), 0);
    assert_int_equal(pd_agent_check_method(agent, &pd_method_list_secrets, NULL), 0);
    assert_int_equal(pd_agent_check_method(agent, &pd_method_update_secret, NULL), -1);
    assert_int_equal(pd_agent_check_method(ada, &pd_method_update_secret, NULL), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_line_of_forks_keeps_its_root_and_its_last_four),
        cmocka_unit_test(no_two_subjects_share_a_spiffe_id),
        cmocka_unit_test(a_name_is_cut_between_characters_and_stays_one_line),
        cmocka_unit_test(a_chain_survives_packing_and_rubbish_is_refused),
        cmocka_unit_test(an_agent_reaches_down_its_chain_and_neither_up_nor_sideways),
    };
    return cmocka_run_group_tests(tests, NULL, teardown);
}
