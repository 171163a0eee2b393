/* Sets of keys, identity providers' tokens, and the fleet's own. No forgery may pass. */
#include <stdlib.h>

#include "common/pki/pki.h"
#include "common/token/base64url.h"
#include "common/token/outside_token.h"
#include "common/token/token.h"
#include "tests/fuzz/support/messages.h"

#define NOW_MS INT64_C(1800000000000)

/* Their private halves signed the corpus's tokens, all for the subject "genuine", and are gone. */
static const char known_keys[] =
    "{\"keys\":[{\"kty\":\"EC\",\"kid\":\"e\",\"crv\":\"P-256\",\"x\":\"2vTWBOm8GVoWHCsOZ_TC"
    "8rDBfF5raJtybxhtvHnu-b0\",\"y\":\"38-lfkfAb2wBF_yTc8dBqvVIScvcFohkRLsqc1dh"
    "hNE\"},{\"kty\":\"OKP\",\"crv\":\"Ed25519\",\"x\":\"EgsapUWIoHyE7icAx2RUt_FLL_ROJq"
    "Cs64T-u_izuHo\"},{\"kty\":\"RSA\",\"kid\":\"r\",\"use\":\"sig\",\"e\":\"AQAB\",\"n\":\"n1f"
    "W08qD9F_Adf-lUU_MUrIH6sAswpaOuyMzWBlvgWFAwce6BIgi8FbMPmgNmXebwdQG1eSb3"
    "AIvlTURxjT2L6lHueNRyTG-220WRLDDJvm7KCMwWk5kaDE_JFhIhRQU35MTFN9hvUbIsxz"
    "xHQ4aoNofS22-tf_1DKKqpPEzPvcu-qUKScgoDGug3u-k1TqPUFtv6ZC_8XCmc8afYH-Tj"
    "YueGkG6bZ-xOHPwGBjmqOSOQnvPEshCld-yWRZxfWK79gXdAvUvToBSphkVLn0gDqj4uVM"
    "GAbzhw2s0BY3pkmkEBMnbhlUKkfYlDDJc8Ij2GJfW-hmMeyQEo4WXDy6K8Q\"}]}";

static bool keys(fuzz_bytes input, pd_arena *arena)
{
    (void)arena;
    pd_error err = {0};
    pd_auto(json_t) json_t *set = pd_jwks_parse(input.data, input.length, &err);
    if (!set)
        return fuzz_refused(&err);
    require(json_array_size(set) <= PD_MAX_JWKS_KEYS);
    for (size_t i = 0; i < json_array_size(set); i++) {
        require(!json_object_get(json_array_get(set, i), "d"));
        EVP_PKEY *key = pd_jwk_import(json_array_get(set, i));
        require(!key || EVP_PKEY_get_security_bits(key) >= 112);
        EVP_PKEY_free(key);
    }
    return true;
}

static bool check_claims(const pd_outside_token *token)
{
    const pd_expected_claims expected = {"https://id.test", (char *[]){"paddock"}, 1, NOW_MS};
    int64_t expire_ms;
    pd_error err = {0};
    if (pd_outside_token_check_claims(token, expected, &expire_ms, &err) < 0)
        return fuzz_refused(&err);
    require(expire_ms > NOW_MS - PD_TOKEN_CLOCK_SKEW_MS);
    require(pd_text_equal(pd_json_member_text(token->claims, "iss"), expected.issuer));
    return true;
}

static bool check_outside(const char *text)
{
    static json_t *set;
    if (!set)
        set = pd_jwks_parse(known_keys, strlen(known_keys), NULL);
    pd_autooutside pd_outside_token token = {0};
    pd_error err = {0};
    if (pd_outside_token_read(text, &token, &err) < 0)
        return fuzz_refused(&err);
    bool has_claims = check_claims(&token);
    if (pd_outside_token_check_signature(&token, set, &(bool){false}, &err) < 0)
        return fuzz_refused(&err);
    require(pd_text_equal(pd_json_member_text(token.claims, "sub"), "genuine"));
    return has_claims;
}

/* A header, claims and a signature with "%%" between them, which this encodes. */
static const char *assemble(fuzz_bytes input, pd_arena *arena)
{
    pd_autobuffer pd_buffer text = {0};
    for (int i = 0; i < 3; i++) {
        fuzz_bytes part = i < 2 ? fuzz_part(&input) : input;
        pd_buffer_append_text(&text, i ? "." : "");
        pd_base64url_encode(&text, part.length ? (const void *)part.data : "", part.length);
    }
    return pd_arena_strdup(arena, pd_buffer_text(&text));
}

static bool outside(fuzz_bytes input, pd_arena *arena)
{
    return check_outside(fuzz_text(input, arena));
}

static bool outside_parts(fuzz_bytes input, pd_arena *arena)
{
    return check_outside(assemble(input, arena));
}

static const pd_token_key *own_key(bool private)
{
    static pd_token_key *signing, *verifying;
    if (!signing) {
        pd_autofree char *pem = pd_pki_new_key(NULL), *public = pd_pki_public_key(pem, NULL);
        signing = pd_token_key_parse_private(pem, NULL);
        verifying = pd_token_key_parse_public(public, NULL);
    }
    return private ? signing : verifying;
}

static int verify_own(const char *text, pd_claim *claim, pd_arena *arena, pd_error *err)
{
    pd_token token = {"scheduler", "host", .claims = claim, .claim_count = 1};
    return pd_token_verify(own_key(false), text, NOW_MS, &token, arena, err);
}

static bool own_parts(fuzz_bytes input, pd_arena *arena)
{
    pd_error err = {0};
    require(verify_own(assemble(input, arena), &(pd_claim){"sub"}, arena, &err) < 0);
    return fuzz_refused(&err);
}

/* Any text comes back from a claim as it went in. */
static bool own_claim(fuzz_bytes input, pd_arena *arena)
{
    pd_claim given = {"sub", fuzz_text(input, arena)}, read = {"sub"};
    const pd_token token = {"scheduler", "host", NOW_MS + 60000, .claims = &given,
                            .claim_count = 1};
    pd_autofree char *text = pd_token_sign(own_key(true), &token, NOW_MS, NULL);
    if (!text || verify_own(text, &read, arena, NULL) < 0)
        return false;
    require(pd_text_equal(given.value, read.value));
    return true;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    static const fuzz_mode modes[] = {
        {"keys", keys},           {"outside", outside},     {"outside parts", outside_parts},
        {"own parts", own_parts}, {"own claim", own_claim}, {0}};
    return fuzz_choose(modes, input, arena);
}

FUZZ_PART("tokens", fuzz_one)
