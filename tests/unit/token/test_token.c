#include <jwt.h>

#include "common/base/text.h"
#include "common/pki/pki.h"
#include "common/policy/secret_name.h"
#include "common/token/api_key.h"
#include "common/token/egress_grant.h"
#include "common/token/snapshot_grant.h"
#include "common/token/volume_grant.h"
#include "tests/unit/scratch.h"

#define NOW INT64_C(1800000000000)
#define ISSUER "\"iss\":\"paddock-scheduler\","
#define AUDIENCE "\"aud\":\"paddock-grant-v1\","
#define EXPIRY "\"exp\":1900000000,"
#define GENERATION "\"generation\":\"1\","
#define CLAIMS(first) "{" first "\"tenant\":\"t\",\"sub\":\"s\",\"host\":\"h\"}"
#define GOOD_CLAIMS CLAIMS(ISSUER AUDIENCE EXPIRY GENERATION)

static const pd_grant sample = {"tenant", "sandbox", 7, "host-1", NOW + 60000};

static void *folder;
static pd_arena arena;
static char *private_pem, *public_pem;
static pd_token_key *private_key, *public_key;

static int setup(void **state)
{
    (void)state;
    assert_int_equal(scratch_setup(&folder), 0);
    private_pem = pd_pki_new_key(NULL);
    public_pem = pd_pki_public_key(private_pem, NULL);
    private_key = pd_token_key_load_private(scratch_write(folder, "a", private_pem, &arena), NULL);
    public_key = pd_token_key_load_public(scratch_write(folder, "b", public_pem, &arena), NULL);
    return private_key && public_key ? 0 : -1;
}

static int teardown(void **state)
{
    (void)state;
    pd_token_key_free(private_key);
    pd_token_key_free(public_key);
    free(private_pem);
    free(public_pem);
    pd_arena_done(&arena);
    return scratch_teardown(&folder);
}

static bool accepts(const char *text, int64_t now_ms)
{
    pd_grant grant;
    pd_error err;
    if (pd_grant_verify(public_key, text, now_ms, &grant, &arena, &err) == 0)
        return true;
    assert_int_equal(err.code, PD_UNAUTHENTICATED);
    return false;
}

static bool accepts_made_with(jwt_alg_t algorithm, const char *key, const char *claims)
{
    jwt_t *jwt;
    assert_int_equal(jwt_new(&jwt), 0);
    assert_int_equal(jwt_set_alg(jwt, algorithm, (const uint8_t *)key, key ? strlen(key) : 0), 0);
    assert_int_equal(jwt_add_grants_json(jwt, claims), 0);
    pd_autofree char *text = jwt_encode_str(jwt);
    jwt_free(jwt);
    assert_non_null(text);
    return accepts(text, NOW);
}

static void a_grant_comes_back_whole(void **state)
{
    (void)state;
    pd_autofree char *text = pd_grant_sign(private_key, &sample, NOW, NULL);
    pd_grant grant;
    pd_error err;
    assert_ok(pd_grant_verify(public_key, text, NOW, &grant, &arena, &err), &err);
    assert_string_equal(grant.tenant_id, "tenant");
    assert_string_equal(grant.sandbox_id, "sandbox");
    assert_string_equal(grant.host_id, "host-1");
    assert_int_equal(grant.generation, 7);
    assert_int_equal(grant.expire_ms, sample.expire_ms);
}

/* One signature in 128 has a half with a leading zero byte, which is easy to encode wrongly. */
static void every_signature_verifies(void **state)
{
    (void)state;
    for (int i = 0; i < 500; i++) {
        pd_autofree char *text = pd_grant_sign(private_key, &sample, NOW, NULL);
        assert_true(accepts(text, NOW));
    }
}

static void a_grant_holds_only_in_its_time(void **state)
{
    (void)state;
    pd_autofree char *text = pd_grant_sign(private_key, &sample, NOW, NULL);
    assert_true(accepts(text, sample.expire_ms - 1));
    assert_false(accepts(text, sample.expire_ms));
    assert_true(accepts(text, NOW - PD_TOKEN_CLOCK_SKEW_MS));
    assert_false(accepts(text, NOW - PD_TOKEN_CLOCK_SKEW_MS - 1));
}

static void only_es256_with_our_key_counts(void **state)
{
    (void)state;
    pd_autofree char *other_key = pd_pki_new_key(NULL);
    assert_true(accepts_made_with(JWT_ALG_ES256, private_pem, GOOD_CLAIMS));
    assert_false(accepts_made_with(JWT_ALG_ES256, other_key, GOOD_CLAIMS));
    assert_false(accepts_made_with(JWT_ALG_HS256, public_pem, GOOD_CLAIMS));
    assert_false(accepts_made_with(JWT_ALG_NONE, NULL, GOOD_CLAIMS));
}

static void every_claim_is_checked(void **state)
{
    (void)state;
    static const char *const bad[] = {
        CLAIMS(AUDIENCE EXPIRY GENERATION "\"iss\":\"another\","),
        CLAIMS(ISSUER EXPIRY GENERATION "\"aud\":\"another\","),
        CLAIMS(ISSUER AUDIENCE GENERATION),
        CLAIMS(ISSUER AUDIENCE GENERATION "\"exp\":\"never\","),
        CLAIMS(ISSUER AUDIENCE EXPIRY),
        CLAIMS(ISSUER AUDIENCE EXPIRY "\"generation\":\"-1\","),
    };
    for (size_t i = 0; i < PD_COUNT(bad); i++)
        assert_false(accepts_made_with(JWT_ALG_ES256, private_pem, bad[i]));
}

static void damaged_tokens_are_refused(void **state)
{
    (void)state;
    assert_false(accepts(NULL, NOW));
    pd_autofree char *text = pd_grant_sign(private_key, &sample, NOW, NULL);
    /* The last character has bits that base64 does not use. */
    for (size_t i = 0; i + 1 < strlen(text); i++) {
        pd_autofree char *changed = pd_strdup(text);
        changed[i] = changed[i] == 'A' ? 'B' : 'A';
        assert_false(accepts(changed, NOW));
        changed[i] = '\0';
        assert_false(accepts(changed, NOW));
    }
}

static int verify_egress(const char *text, int64_t now_ms, int64_t grace_ms, pd_egress_grant *grant)
{
    return pd_egress_grant_verify(public_key, text, now_ms, grace_ms, grant, &arena, NULL);
}

static void an_egress_grant_holds_from_no_secrets_to_the_most(void **state)
{
    (void)state;
    const char *names[PD_MAX_POLICY_SECRETS + 1] = {0};
    for (size_t count = 0; count <= PD_MAX_POLICY_SECRETS; count++) {
        if (count > 0)
            names[count - 1] = pd_arena_format(&arena, "%0*zu", PD_MAX_SECRET_NAME, count);
        pd_autofree char *text =
            pd_egress_grant_sign(private_key, &(pd_egress_grant){sample, names}, NOW, NULL);
        pd_egress_grant grant;
        assert_int_equal(verify_egress(text, NOW, 0, &grant), 0);
        assert_string_equal(grant.sandbox.tenant_id, "tenant");
        assert_string_equal(grant.sandbox.sandbox_id, "sandbox");
        assert_string_equal(grant.sandbox.host_id, "host-1");
        assert_int_equal(grant.sandbox.generation, 7);
        for (size_t i = 0; i < count; i++)
            assert_string_equal(grant.secret_names[i], names[i]);
        assert_null(grant.secret_names[count]);
    }
    const char *two_in_one[] = {"a b", NULL};
    assert_null(
        pd_egress_grant_sign(private_key, &(pd_egress_grant){sample, two_in_one}, NOW, NULL));
}

static void grace_moves_only_the_end_of_an_egress_grant(void **state)
{
    (void)state;
    const int64_t day_ms = 86400000;
    pd_autofree char *text =
        pd_egress_grant_sign(private_key, &(pd_egress_grant){sample}, NOW, NULL);
    pd_egress_grant grant;
    assert_int_equal(verify_egress(text, sample.expire_ms, 0, &grant), -1);
    assert_int_equal(verify_egress(text, NOW, day_ms, &grant), 0);
    assert_int_equal(verify_egress(text, sample.expire_ms + day_ms - 1, day_ms, &grant), 0);
    assert_int_equal(verify_egress(text, sample.expire_ms + day_ms, day_ms, &grant), -1);
}

static void no_grant_passes_for_another_kind(void **state)
{
    (void)state;
    pd_snapshot_grant snapshot = {"tenant", "sandbox", "host-1", true, sample.expire_ms};
    pd_egress_grant egress = {sample};
    pd_autofree char *for_calls = pd_grant_sign(private_key, &sample, NOW, NULL);
    pd_autofree char *for_store = pd_snapshot_grant_sign(private_key, &snapshot, NOW, NULL);
    pd_autofree char *for_egress = pd_egress_grant_sign(private_key, &egress, NOW, NULL);
    assert_int_equal(verify_egress(for_calls, NOW, 0, &egress), -1);
    assert_int_equal(verify_egress(for_store, NOW, 0, &egress), -1);
    assert_false(accepts(for_egress, NOW));
    assert_int_equal(pd_snapshot_grant_verify(public_key, for_egress, NOW, &snapshot, &arena, NULL),
                     -1);

    pd_volume_grant volume = {sample, "volume", true};
    pd_autofree char *for_volume = pd_volume_grant_sign(private_key, &volume, NOW, NULL);
    assert_int_equal(pd_volume_grant_verify(public_key, for_volume, NOW, &volume, &arena, NULL), 0);
    assert_false(accepts(for_volume, NOW));
    assert_int_equal(pd_snapshot_grant_verify(public_key, for_volume, NOW, &snapshot, &arena, NULL),
                     -1);
    assert_int_equal(pd_volume_grant_verify(public_key, for_store, NOW, &volume, &arena, NULL), -1);
}

static void a_file_without_the_right_key_is_refused(void **state)
{
    (void)state;
    pd_error err;
    assert_null(pd_token_key_load_public(scratch_write(folder, "empty", "", &arena), &err));
    assert_contains(err.message, "P-256 public key");
    assert_null(pd_token_key_load_private(scratch_write(folder, "c", public_pem, &arena), &err));
    assert_contains(err.message, "P-256 private key");
    assert_null(pd_token_key_load_public(scratch_write(folder, "wide", "\xff\xfe", &arena), &err));
    assert_contains(err.message, "wide is UTF-16");
    assert_null(pd_token_key_load_private("/no/such/file", &err));
    assert_contains(err.message, "/no/such/file");
}

static void api_keys_have_one_form(void **state)
{
    (void)state;
    char first[PD_API_KEY_SIZE], second[PD_API_KEY_SIZE];
    pd_api_key_generate(first);
    pd_api_key_generate(second);
    assert_true(pd_api_key_well_formed(first));
    assert_string_not_equal(first, second);
    assert_false(pd_api_key_well_formed(NULL));
    assert_false(pd_api_key_well_formed(first + 1));
    assert_false(pd_api_key_well_formed(pd_arena_format(&arena, "%s0", first)));
    assert_false(pd_api_key_well_formed(pd_arena_format(&arena, "%s\n", first)));
    assert_false(pd_api_key_well_formed(pd_arena_format(&arena, "%.43s", first)));

    uint8_t hash[PD_API_KEY_HASH_SIZE];
    char hex[2 * sizeof hash + 1];
    pd_api_key_hash("abc", hash);
    pd_hex_encode(hex, hash, sizeof hash);
    assert_string_equal(hex, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_grant_comes_back_whole),
        cmocka_unit_test(every_signature_verifies),
        cmocka_unit_test(a_grant_holds_only_in_its_time),
        cmocka_unit_test(only_es256_with_our_key_counts),
        cmocka_unit_test(every_claim_is_checked),
        cmocka_unit_test(damaged_tokens_are_refused),
        cmocka_unit_test(an_egress_grant_holds_from_no_secrets_to_the_most),
        cmocka_unit_test(grace_moves_only_the_end_of_an_egress_grant),
        cmocka_unit_test(no_grant_passes_for_another_kind),
        cmocka_unit_test(a_file_without_the_right_key_is_refused),
        cmocka_unit_test(api_keys_have_one_form),
    };
    return cmocka_run_group_tests(tests, setup, teardown);
}
