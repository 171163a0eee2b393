#include "common/token/grant_cache.h"
#include "tests/unit/token_keys.h"

#define NOW INT64_C(1800000000000)
#define END (NOW + 60000)

static const pd_grant sample = {"tenant", "sandbox", 7, "host-1", END};

static token_keys keys;
static pd_arena arena;

static int setup(void **state)
{
    if (scratch_setup(state) < 0)
        return -1;
    keys = token_keys_make(*state);
    return 0;
}

static int teardown(void **state)
{
    token_keys_done(&keys);
    pd_arena_done(&arena);
    return scratch_teardown(state);
}

static void a_recalled_grant_is_whole_and_outlasts_the_cache(void **state)
{
    (void)state;
    const pd_egress_grant given = {
        sample, (const char *[]){"A", "B", NULL}, "ada", NULL, "name audience\n", "budget"};
    pd_autofree char *text = pd_egress_grant_sign(keys.signing, &given, NOW, NULL);
    pd_grant_cache *cache = pd_grant_cache_new(keys.verifying, 8);
    pd_egress_grant grant;
    pd_arena first = {0};
    assert_int_equal(pd_grant_cache_egress(cache, text, NOW, &grant, &first, NULL), 0);
    pd_arena_done(&first);
    assert_int_equal(pd_grant_cache_egress(cache, text, NOW, &grant, &arena, NULL), 0);
    pd_grant_cache_free(cache);

    assert_string_equal(grant.sandbox.tenant_id, "tenant");
    assert_string_equal(grant.sandbox.sandbox_id, "sandbox");
    assert_string_equal(grant.sandbox.host_id, "host-1");
    assert_int_equal(grant.sandbox.generation, 7);
    assert_string_equal(grant.secret_names[1], "B");
    assert_null(grant.secret_names[2]);
    assert_string_equal(grant.owner, "ada");
    assert_int_equal(grant.chain->n_links, 0);
    assert_string_equal(grant.tokens, given.tokens);
    assert_string_equal(grant.budget, "budget");
}

/* Which kinds `text` passes for, by their first letters. */
static const char *kinds_of(pd_grant_cache *cache, const char *text, int64_t now_ms)
{
    int egress = pd_grant_cache_egress(cache, text, now_ms, &(pd_egress_grant){0}, &arena, NULL);
    int snapshot =
        pd_grant_cache_snapshot(cache, text, now_ms, &(pd_snapshot_grant){0}, &arena, NULL);
    int volume = pd_grant_cache_volume(cache, text, now_ms, &(pd_volume_grant){0}, &arena, NULL);
    return pd_arena_format(&arena, "%s%s%s", egress ? "" : "e", snapshot ? "" : "s",
                           volume ? "" : "v");
}

static void a_remembered_grant_keeps_its_kind_and_its_end(void **state)
{
    (void)state;
    pd_autofree char *egress =
        pd_egress_grant_sign(keys.signing, &(pd_egress_grant){sample}, NOW, NULL);
    pd_autofree char *snapshot = pd_snapshot_grant_sign(
        keys.signing, &(pd_snapshot_grant){"tenant", "snapshot", "host-1", true, END}, NOW, NULL);
    pd_autofree char *volume =
        pd_volume_grant_sign(keys.signing, &(pd_volume_grant){sample, "volume"}, NOW, NULL);
    const char *const cases[][2] = {{egress, "e"}, {snapshot, "s"}, {volume, "v"}};
    pd_auto(pd_grant_cache) pd_grant_cache *cache = pd_grant_cache_new(keys.verifying, 8);
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        assert_string_equal(kinds_of(cache, cases[i][0], NOW), cases[i][1]);
        assert_string_equal(kinds_of(cache, cases[i][0], END - 1), cases[i][1]);
        assert_string_equal(kinds_of(cache, cases[i][0], END), "");
    }
}

static void a_full_cache_goes_on_answering(void **state)
{
    (void)state;
    pd_auto(pd_grant_cache) pd_grant_cache *cache = pd_grant_cache_new(keys.verifying, 2);
    for (int i = 0; i < 5; i++) {
        const pd_volume_grant given = {sample, pd_arena_format(&arena, "volume-%d", i)};
        pd_autofree char *text = pd_volume_grant_sign(keys.signing, &given, NOW, NULL);
        for (int shown = 0; shown < 2; shown++) {
            pd_volume_grant grant;
            assert_int_equal(pd_grant_cache_volume(cache, text, NOW, &grant, &arena, NULL), 0);
            assert_string_equal(grant.volume_id, given.volume_id);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_recalled_grant_is_whole_and_outlasts_the_cache),
        cmocka_unit_test(a_remembered_grant_keeps_its_kind_and_its_end),
        cmocka_unit_test(a_full_cache_goes_on_answering),
    };
    return cmocka_run_group_tests(tests, setup, teardown);
}
