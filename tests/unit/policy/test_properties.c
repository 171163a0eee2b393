/* What must hold of all policies, tried on random ones from a small world. */
#include "common/message/message.h"
#include "common/policy/forms.h"
#include "tests/unit/policy/samples.h"
#include "tests/unit/unit.h"

enum { POLICIES = 400, TRIES = 100 };

static char *patterns[] = {"a.test", "b.test", "*.a.test", "*.test", "*"};
static char *cidrs[] = {"203.0.113.7", "203.0.113.0/24", "0.0.0.0/0"};
static char *port_ranges[] = {"22", "443", "63-64", "64-500", "1-65535"};
static char *methods[] = {"GET", "POST", "PUT"};
static char *path_patterns[] = {"/a/**", "/b", "/**"};

static char *hosts[] = {"a.test", "b.test", "x.a.test", "c.invalid"};
static char *addresses[] = {"203.0.113.7", "203.0.113.8", "192.0.2.1", "10.0.0.1"};
static char *paths[] = {"/a/x", "/b", "/c", "/a/../b"};
/* One from each stretch that the ranges above and the usual ports mark out. */
static uint16_t ports[] = {1, 22, 63, 64, 65, 80, 443, 501};

#define PICK(seed, array) ((array)[next_random(seed) % PD_COUNT(array)])
#define MAYBE(seed, odds, rule, field, array)                                                      \
    ((rule)->field = &PICK(seed, array), (rule)->n_##field = next_random(seed) % (odds) == 0)

static Paddock__V1__NetworkRule *random_rule(uint64_t *seed, pd_arena *arena)
{
    for (;;) {
        Paddock__V1__NetworkRule rule = PADDOCK__V1__NETWORK_RULE__INIT;
        rule.action = next_random(seed) % 4;
        rule.protocol = next_random(seed) % 2 ? 0 : next_random(seed) % 5;
        MAYBE(seed, 1 + next_random(seed) % 2, &rule, hosts, patterns);
        MAYBE(seed, 3, &rule, cidrs, cidrs);
        MAYBE(seed, 2, &rule, ports, port_ranges);
        MAYBE(seed, 4, &rule, methods, methods);
        MAYBE(seed, 4, &rule, paths, path_patterns);
        Paddock__V1__NetworkRule *copy = pd_message_copy(arena, &rule.base);
        if (pd_rule_normalize(copy, arena, NULL) == 0)
            return copy;
    }
}

static Paddock__V1__NetworkPolicy *random_layer(uint64_t *seed, pd_arena *arena)
{
    Paddock__V1__NetworkPolicy *policy = SAMPLE(network_policy, "{}", arena);
    policy->default_action = next_random(seed) % 3;
    policy->n_rules = next_random(seed) % 5;
    policy->rules = pd_arena_array(arena, policy->n_rules, sizeof *policy->rules);
    for (size_t i = 0; i < policy->n_rules; i++)
        policy->rules[i] = random_rule(seed, arena);
    return policy;
}

/* `ceiling` may be NULL. */
static pd_policy *stack(Paddock__V1__NetworkPolicy *own, Paddock__V1__NetworkPolicy *ceiling)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__EffectivePolicy *all =
        SAMPLE(effective_policy, "{'ceilings': [{'kind': 2}]}", &arena);
    all->policy = own;
    all->ceilings[0]->policy = ceiling;
    pd_policy *policy = pd_policy_compile(all, NULL, 0, NULL);
    assert_non_null(policy);
    return policy;
}

static pd_policy *random_policy(uint64_t *seed, pd_arena *arena)
{
    Paddock__V1__NetworkPolicy *own = random_layer(seed, arena);
    return stack(own, next_random(seed) % 2 ? random_layer(seed, arena) : NULL);
}

/* A request, to a name that is resolved. */
static pd_traffic random_request(uint64_t *seed)
{
    pd_traffic traffic = {.host = PICK(seed, hosts)};
    traffic.address = address_of(PICK(seed, addresses));
    traffic.port = PICK(seed, ports);
    traffic.method = PICK(seed, methods);
    traffic.path = PICK(seed, paths);
    return traffic;
}

static pd_traffic random_traffic(uint64_t *seed)
{
    pd_traffic traffic = random_request(seed);
    uint64_t unknown = next_random(seed) % 3;
    traffic.host = unknown == 1 ? NULL : traffic.host;
    traffic.address = unknown == 2 ? 0 : traffic.address;
    traffic.method = next_random(seed) % 2 ? NULL : traffic.method;
    traffic.udp = !traffic.method && next_random(seed) % 3 == 0;
    return traffic;
}

static void a_ceiling_never_widens(void **state)
{
    (void)state;
    uint64_t seed = 1;
    int narrowed = 0;
    for (int i = 0; i < POLICIES; i++) {
        pd_autoarena pd_arena arena = {0};
        Paddock__V1__NetworkPolicy *own = random_layer(&seed, &arena);
        Paddock__V1__NetworkPolicy *ceiling = random_layer(&seed, &arena);
        pd_auto(pd_policy) pd_policy *lower = stack(own, NULL), *upper = stack(ceiling, NULL),
                                     *both = stack(own, ceiling);
        for (int j = 0; j < TRIES; j++) {
            pd_traffic traffic = random_traffic(&seed);
            pd_verdict a = pd_policy_judge(lower, &traffic, &arena);
            pd_verdict b = pd_policy_judge(upper, &traffic, &arena);
            pd_verdict joint = pd_policy_judge(both, &traffic, &arena);
            assert_int_equal(joint.allowed, a.allowed && b.allowed);
            assert_true(!joint.allowed || joint.handling == PD_MAX(a.handling, b.handling));
            assert_int_equal(joint.ask_seconds != 0,
                             joint.allowed && (a.ask_seconds || b.ask_seconds));
            assert_true(!joint.ask_seconds || (traffic.method && !traffic.udp));
            narrowed += a.allowed && !joint.allowed;
        }
        const char *host = PICK(&seed, hosts);
        assert_true(pd_policy_judge_lookup(both, host) <= pd_policy_judge_lookup(lower, host));
    }
    assert_true(narrowed > POLICIES);
}

static void a_lookup_is_denied_just_if_all_traffic_is(void **state)
{
    (void)state;
    uint64_t seed = 2;
    int seen[PD_LOOKUP_REAL + 1] = {0};
    for (int i = 0; i < 5 * POLICIES; i++) {
        pd_autoarena pd_arena arena = {0};
        pd_auto(pd_policy) pd_policy *policy = random_policy(&seed, &arena);
        const char *host = PICK(&seed, hosts);
        bool some = false;
        for (size_t j = 0; j < 2 * PD_COUNT(ports); j++)
            some |= pd_policy_judge(policy, &(pd_traffic){host, 0, ports[j / 2], j % 2}, &arena)
                        .allowed;
        pd_lookup lookup = pd_policy_judge_lookup(policy, host);
        assert_int_equal(lookup != PD_LOOKUP_DENIED, some);
        seen[lookup]++;
    }
    for (size_t i = 0; i < PD_COUNT(seen); i++)
        assert_true(seen[i] > 100);
}

/* The gateway relies on both when it judges a connection by its address alone. */
static void where_names_are_said_not_to_matter_they_do_not(void **state)
{
    (void)state;
    uint64_t seed = 3;
    int compared = 0;
    for (int i = 0; i < POLICIES; i++) {
        pd_autoarena pd_arena arena = {0};
        pd_auto(pd_policy) pd_policy *policy = random_policy(&seed, &arena);
        for (int j = 0; j < TRIES; j++) {
            pd_traffic named = random_request(&seed);
            if (pd_policy_minds_names(policy, named.port) &&
                pd_policy_judge_lookup(policy, named.host) != PD_LOOKUP_REAL)
                continue;
            pd_verdict a = pd_policy_judge(policy, &named, &arena);
            pd_verdict b =
                pd_policy_judge(policy, &(pd_traffic){NULL, named.address, named.port}, &arena);
            assert_true(a.allowed == b.allowed && a.handling == b.handling);
            compared++;
        }
    }
    assert_true(compared > POLICIES);
}

static void no_denied_request_can_pass_uninspected(void **state)
{
    (void)state;
    uint64_t seed = 4;
    int caught = 0;
    for (int i = 0; i < POLICIES; i++) {
        pd_autoarena pd_arena arena = {0};
        pd_auto(pd_policy) pd_policy *policy = random_policy(&seed, &arena);
        for (int j = 0; j < TRIES; j++) {
            pd_traffic traffic = random_request(&seed);
            pd_verdict request = pd_policy_judge(policy, &traffic, &arena);
            traffic.method = NULL;
            pd_verdict connection = pd_policy_judge(policy, &traffic, &arena);
            assert_true(connection.allowed || !request.allowed);
            if (connection.allowed && !request.allowed && !pd_port_is_not_http(traffic.port)) {
                assert_int_equal(connection.handling, PD_HANDLE_INSPECT);
                caught++;
            }
        }
    }
    assert_true(caught > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ceiling_never_widens),
        cmocka_unit_test(a_lookup_is_denied_just_if_all_traffic_is),
        cmocka_unit_test(where_names_are_said_not_to_matter_they_do_not),
        cmocka_unit_test(no_denied_request_can_pass_uninspected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
