/* libjwt signs the tokens here. The end-to-end tests have every algorithm, signed by PyJWT. */
#include <jwt.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>

#include "common/token/outside_token.h"
#include "tests/unit/quotes.h"
#include "tests/unit/unit.h"

#define NOW_MS INT64_C(1800000000000)
#define FROM "'iss':'https://i.test',"
#define GOOD FROM "'aud':'us','exp':1800000001"

static pd_arena arena;
static json_t *keys;
static const char *private_pem;

static int setup(void **state)
{
    (void)state;
    EVP_PKEY *pair = EVP_RSA_gen(2048);
    BIO *out = BIO_new(BIO_s_mem());
    assert_int_equal(PEM_write_bio_PrivateKey(out, pair, NULL, NULL, 0, NULL, NULL), 1);
    char *text;
    size_t length = (size_t)BIO_get_mem_data(out, &text);
    private_pem = pd_arena_copy(&arena, text, length);
    keys = json_pack("[o]", pd_jwk_export_rsa(pair));
    BIO_free(out);
    EVP_PKEY_free(pair);
    return 0;
}

static int teardown(void **state)
{
    (void)state;
    json_decref(keys);
    pd_arena_done(&arena);
    return 0;
}

static char *quoted(const char *members)
{
    return double_quoted(pd_arena_format(&arena, "{%s}", members), &arena);
}

static char *sign(const char *header, const char *claims)
{
    jwt_t *jwt;
    assert_int_equal(jwt_new(&jwt), 0);
    assert_int_equal(jwt_add_grants_json(jwt, quoted(claims)), 0);
    assert_int_equal(jwt_add_headers_json(jwt, quoted(header)), 0);
    assert_int_equal(
        jwt_set_alg(jwt, JWT_ALG_RS256, (const uint8_t *)private_pem, (int)strlen(private_pem)), 0);
    pd_autofree char *text = jwt_encode_str(jwt);
    jwt_free(jwt);
    return pd_arena_strdup(&arena, text);
}

/* "" if it is accepted. */
static const char *refusal(const char *text)
{
    pd_autooutside pd_outside_token token = {0};
    pd_expected_claims expected = {"https://i.test", (char *[]){"them", "us"}, 2, NOW_MS};
    pd_error err;
    if (pd_outside_token_read(text, &token, &err) == 0 &&
        pd_outside_token_check_signature(&token, keys, &(bool){false}, &err) == 0 &&
        pd_outside_token_check_claims(&token, expected, &(int64_t){0}, &err) == 0)
        return "";
    assert_int_equal(err.code, PD_UNAUTHENTICATED);
    return pd_arena_strdup(&arena, err.message);
}

static void claims_count_to_the_second_and_by_their_type(void **state)
{
    (void)state;
    static const char *const good[] = {GOOD, GOOD ",'nbf':1800000060,'iat':1800000060",
                                       FROM "'aud':['x',1,'us'],'exp':1800000000.5",
                                       FROM "'aud':'us','exp':1e300"};
    static const char *const bad[][2] = {
        {FROM "'aud':'us','exp':1800000000", "has expired"},
        {FROM "'aud':'us','exp':'1900000000'", "when it expires"},
        {FROM "'aud':'us','exp':-1e300", "when it expires"},
        {GOOD ",'nbf':1800000061", "not valid yet"},
        {GOOD ",'iat':1800000061", "not valid yet"},
        {GOOD ",'nbf':'soon'", "not valid yet"},
        {FROM "'aud':'US','exp':1900000000", "another audience"},
        {FROM "'aud':[['us']],'exp':1900000000", "another audience"},
        {FROM "'aud':{'us':'us'},'exp':1900000000", "another audience"},
        {"'iss':['https://i.test'],'aud':'us','exp':1900000000", "is not from"},
    };
    for (size_t i = 0; i < PD_COUNT(good); i++)
        assert_string_equal(refusal(sign("", good[i])), "");
    for (size_t i = 0; i < PD_COUNT(bad); i++)
        assert_contains(refusal(sign("", bad[i][0])), bad[i][1]);
    assert_contains(refusal(sign("'crit':['b64']", GOOD)), "extensions");
    assert_contains(refusal(sign("'kid':'another'", GOOD)), "a key that its issuer lists");
}

static void no_byte_can_be_changed_cut_off_or_added(void **state)
{
    (void)state;
    char *text = sign("", GOOD);
    for (char *at = text; *at; at++) {
        char was = *at;
        for (const char *other = "AB.="; *other; other++) {
            *at = *other;
            assert_int_equal(*refusal(text) == '\0', *other == was);
        }
        *at = '\0';
        assert_string_not_equal(refusal(text), "");
        *at = was;
    }
    for (const char *extra = "A.= "; *extra; extra++)
        assert_string_not_equal(refusal(pd_arena_format(&arena, "%s%c", text, *extra)), "");
}

static bool imports_with(const char *changes)
{
    pd_auto(json_t) json_t *jwk = json_deep_copy(json_array_get(keys, 0));
    assert_int_equal(json_object_update_new(jwk, json_loads(quoted(changes), 0, NULL)), 0);
    EVP_PKEY *key = pd_jwk_import(jwk);
    bool imported = key != NULL;
    EVP_PKEY_free(key);
    return imported;
}

static void weak_and_misplaced_keys_are_not_used(void **state)
{
    (void)state;
    const char *modulus = pd_json_member_text(json_array_get(keys, 0), "n");
    assert_true(imports_with("'key_ops':['verify']"));
    assert_true(imports_with(pd_arena_format(&arena, "'n':'%s=='", modulus)));
    assert_false(imports_with(pd_arena_format(&arena, "'n':'%.172s'", modulus)));
    assert_false(imports_with("'e':'AQ'"));
    assert_false(imports_with("'use':'enc'") || imports_with("'key_ops':['encrypt']"));
    assert_false(imports_with("'kty':'oct'") || imports_with("'n':7"));
    assert_false(imports_with(pd_arena_format(
        &arena, "'kty':'EC','crv':'P-256','x':'%042dA','y':'%042dA'", 1, 2))); /* off the curve */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(claims_count_to_the_second_and_by_their_type),
        cmocka_unit_test(no_byte_can_be_changed_cut_off_or_added),
        cmocka_unit_test(weak_and_misplaced_keys_are_not_used),
    };
    return cmocka_run_group_tests(tests, setup, teardown);
}
