#include "common/pki/pki.h"
#include "services/snapshot-store/api/access.h"
#include "tests/unit/scratch.h"
#include "tests/unit/token_keys.h"

#define NOW_MS INT64_C(1800000000000)
#define EXPIRE_MS (NOW_MS + 60000)

struct signer {
    pd_arena arena;
    token_keys keys;
    pd_grant_cache *grants;
};

static void signer_init(struct signer *signer, const char *folder)
{
    *signer = (struct signer){.keys = token_keys_make(folder)};
    signer->grants = pd_grant_cache_new(signer->keys.verifying, 64);
}

static void signer_done(struct signer *signer)
{
    pd_grant_cache_free(signer->grants);
    token_keys_done(&signer->keys);
    pd_arena_done(&signer->arena);
}

static char *sign(struct signer *signer, const char *tenant, bool write)
{
    const pd_snapshot_grant grant = {tenant, "snap", "host-1", write, EXPIRE_MS};
    pd_autofree char *text = pd_snapshot_grant_sign(signer->keys.signing, &grant, NOW_MS, NULL);
    assert_non_null(text);
    return pd_arena_strdup(&signer->arena, text);
}

static void test_a_host_gets_what_its_grant_names_and_its_own_bases(void **state)
{
    pd_cleanup(signer_done) struct signer signer;
    pd_cleanup(signer_done) struct signer stranger;
    signer_init(&signer, *state);
    signer_init(&stranger, *state);
    char *to_read = sign(&signer, "ann", false);
    char *to_write = sign(&signer, "ann", true);
    const char *builder = access_holder(&(pd_identity){"template-builder"});
    const pd_snapshot_grant builders = {"ann", "snap", PD_GRANT_HOLDER_BUILDER, true, EXPIRE_MS};
    pd_autofree char *to_build =
        pd_snapshot_grant_sign(signer.keys.signing, &builders, NOW_MS, NULL);
    /* The first use of each grant is a good one, so the rest meet it as remembered. */
    const struct {
        char *id, *grant;
        const char *host;
        int64_t now_ms;
        bool write;
        pd_code code;
        const char *key;
    } cases[] = {
        {"snap", to_read, "host-1", NOW_MS, false, PD_OK, "ann snap"},
        {"snap", to_write, "host-1", NOW_MS, true, PD_OK, "ann snap"},
        {"snap", to_write, "host-1", NOW_MS, false, PD_OK, "ann snap"},
        {"snap", "", "host-2", NOW_MS, true, PD_OK, " host-2/snap"},
        {"snap", to_read, "host-1", NOW_MS, true, PD_PERMISSION_DENIED},
        {"snap", to_read, "host-2", NOW_MS, false, PD_PERMISSION_DENIED},
        {"other", to_read, "host-1", NOW_MS, false, PD_PERMISSION_DENIED},
        {"snap", to_read, "host-1", EXPIRE_MS, false, PD_UNAUTHENTICATED},
        {"snap", sign(&stranger, "ann", true), "host-1", NOW_MS, false, PD_UNAUTHENTICATED},
        {"snap", "garbage", "host-1", NOW_MS, false, PD_UNAUTHENTICATED},
        {"../host-1/snap", "", "host-2", NOW_MS, false, PD_INVALID_ARGUMENT},
        {"snap", "", "", NOW_MS, false, PD_INVALID_ARGUMENT},
        {"snap", to_build, builder, NOW_MS, true, PD_OK, "ann snap"},
        {"snap", to_build, "host-1", NOW_MS, false, PD_PERMISSION_DENIED},
        {"snap", to_write, builder, NOW_MS, false, PD_PERMISSION_DENIED},
        {"snap", "", builder, NOW_MS, true, PD_PERMISSION_DENIED},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        SnapshotAccess shown = PADDOCK__INTERNAL__V1__SNAPSHOT_ACCESS__INIT;
        shown.snapshot_id = cases[i].id;
        shown.grant = cases[i].grant;
        struct snapshot_key key = {0};
        pd_error err = {PD_OK};
        int result = access_check(signer.grants, &shown, cases[i].host, cases[i].write,
                                  cases[i].now_ms, &key, &signer.arena, &err);
        assert_int_equal(err.code, cases[i].code);
        assert_int_equal(result, cases[i].key ? 0 : -1);
        if (cases[i].key)
            assert_string_equal(pd_arena_format(&signer.arena, "%s %s", key.tenant, key.id),
                                cases[i].key);
    }
}

static void test_only_the_scheduler_waives_a_quota(void **state)
{
    pd_cleanup(signer_done) struct signer signer;
    pd_cleanup(signer_done) struct signer stranger;
    signer_init(&signer, *state);
    signer_init(&stranger, *state);
    const pd_snapshot_grant grant = {"ann", "snap", "host-1", true, EXPIRE_MS, .past_quota = true};
    pd_autofree char *waiver = pd_snapshot_grant_sign(signer.keys.signing, &grant, NOW_MS, NULL);
    pd_autofree char *forged = pd_snapshot_grant_sign(stranger.keys.signing, &grant, NOW_MS, NULL);
    char *grants[] = {waiver, waiver, forged, sign(&signer, "ann", true), ""};
    for (size_t i = 0; i < PD_COUNT(grants); i++) {
        SnapshotAccess shown = PADDOCK__INTERNAL__V1__SNAPSHOT_ACCESS__INIT;
        shown.grant = grants[i];
        assert_int_equal(access_waives_quota(signer.grants, &shown, NOW_MS), grants[i] == waiver);
    }
}

static void test_a_volume_grant_serves_one_host_until_it_expires(void **state)
{
    pd_cleanup(signer_done) struct signer signer;
    signer_init(&signer, *state);
    const pd_volume_grant given = {{"ann", "box", 7, "host-1", EXPIRE_MS}, "data", true};
    pd_autofree char *text = pd_volume_grant_sign(signer.keys.signing, &given, NOW_MS, NULL);
    const struct {
        const char *grant, *host;
        int64_t now_ms;
        pd_code code;
    } cases[] = {
        {text, "host-1", NOW_MS, PD_OK},
        {text, "host-1", NOW_MS, PD_OK},
        {text, "host-2", NOW_MS, PD_PERMISSION_DENIED},
        {text, "host-1", EXPIRE_MS, PD_UNAUTHENTICATED},
        {sign(&signer, "ann", true), "host-1", NOW_MS, PD_UNAUTHENTICATED},
        {"", "host-1", NOW_MS, PD_UNAUTHENTICATED},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_volume_grant grant;
        pd_error err = {PD_OK};
        int result = access_check_volume(signer.grants, cases[i].grant, cases[i].host,
                                         cases[i].now_ms, &grant, &signer.arena, &err);
        assert_int_equal(err.code, cases[i].code);
        assert_int_equal(result, cases[i].code == PD_OK ? 0 : -1);
        if (result == 0)
            assert_string_equal(pd_arena_format(&signer.arena, "%s %s %u %s %d",
                                                grant.sandbox.tenant_id, grant.sandbox.sandbox_id,
                                                grant.sandbox.generation, grant.volume_id,
                                                grant.write),
                                "ann box 7 data 1");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_in_scratch(test_a_host_gets_what_its_grant_names_and_its_own_bases),
        cmocka_unit_test_in_scratch(test_only_the_scheduler_waives_a_quota),
        cmocka_unit_test_in_scratch(test_a_volume_grant_serves_one_host_until_it_expires),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
