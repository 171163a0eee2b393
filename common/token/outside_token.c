#include "common/token/outside_token.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/rsa.h>
#include <string.h>

#include "common/base/text.h"
#include "common/message/time.h"
#include "common/token/base64url.h"
#include "common/token/token.h"

typedef struct pd_algorithm {
    const char *name;
    const char *key_type;
    const char *curve;
    const char *digest;
    bool pss;
    size_t coordinate_bytes;
} algorithm;

static const algorithm algorithms[] = {
    {"RS256", "RSA", NULL, "SHA256"},
    {"RS384", "RSA", NULL, "SHA384"},
    {"RS512", "RSA", NULL, "SHA512"},
    {"PS256", "RSA", NULL, "SHA256", .pss = true},
    {"PS384", "RSA", NULL, "SHA384", .pss = true},
    {"PS512", "RSA", NULL, "SHA512", .pss = true},
    {"ES256", "EC", "P-256", "SHA256", .coordinate_bytes = 32},
    {"ES384", "EC", "P-384", "SHA384", .coordinate_bytes = 48},
    {"ES512", "EC", "P-521", "SHA512", .coordinate_bytes = 66},
    {"EdDSA", "OKP", "Ed25519"},
};

PD_DEFINE_CLEANUP(EVP_PKEY, EVP_PKEY_free)
PD_DEFINE_CLEANUP(EVP_MD_CTX, EVP_MD_CTX_free)
PD_DEFINE_CLEANUP(ECDSA_SIG, ECDSA_SIG_free)

static bool read_object(const char *start, const char *end, json_t **object)
{
    pd_autobuffer pd_buffer text = {0};
    return pd_base64url_decode(&text, start, (size_t)(end - start)) &&
           pd_json_parse(text.data, text.length, object, NULL) == 0 && json_is_object(*object);
}

static int read_algorithm(pd_outside_token *token, pd_error *err)
{
    const char *name = pd_json_member_text(token->header, "alg");
    for (size_t i = 0; i < PD_COUNT(algorithms); i++)
        if (pd_text_equal(algorithms[i].name, name))
            token->algorithm = &algorithms[i];
    if (!token->algorithm)
        return pd_fail(err, PD_UNAUTHENTICATED,
                       "the token's algorithm is '%.20s'; it must be signed with a public-key "
                       "algorithm, such as RS256 or ES256",
                       name ? name : "");
    if (json_object_get(token->header, "crit"))
        return pd_fail(err, PD_UNAUTHENTICATED, "the token needs extensions that are not known");
    return 0;
}

int pd_outside_token_read(const char *text, pd_outside_token *token, pd_error *err)
{
    *token = (pd_outside_token){0};
    if (strlen(text) > PD_MAX_TOKEN_LENGTH)
        return pd_fail(err, PD_UNAUTHENTICATED, "the token has more than %d bytes",
                       PD_MAX_TOKEN_LENGTH);
    const char *first = strchr(text, '.'), *second = first ? strchr(first + 1, '.') : NULL;
    if (!second || !read_object(text, first, &token->header) ||
        !read_object(first + 1, second, &token->claims) ||
        !pd_base64url_decode(&token->signature, second + 1, strlen(second + 1)))
        return pd_fail(err, PD_UNAUTHENTICATED,
                       "the token is no signed JWT; check that it was copied whole");
    pd_buffer_append(&token->signed_text, text, (size_t)(second - text));
    return read_algorithm(token, err);
}

void pd_outside_token_done(pd_outside_token *token)
{
    json_decref(token->header);
    json_decref(token->claims);
    pd_buffer_done(&token->signed_text);
    pd_buffer_done(&token->signature);
}

/* JOSE has R and then S, and OpenSSL wants DER. */
static bool append_der(pd_buffer *out, const pd_buffer *signature, size_t half)
{
    pd_auto(ECDSA_SIG) ECDSA_SIG *pair = ECDSA_SIG_new();
    if (signature->length != 2 * half || !pair ||
        !ECDSA_SIG_set0(pair, BN_bin2bn(signature->data, (int)half, NULL),
                        BN_bin2bn(signature->data + half, (int)half, NULL)))
        return false;
    int length = i2d_ECDSA_SIG(pair, NULL);
    if (length <= 0)
        return false;
    i2d_ECDSA_SIG(pair, &(uint8_t *){pd_buffer_reserve(out, (size_t)length)});
    pd_buffer_commit(out, (size_t)length);
    return true;
}

static bool is_signed_by(const pd_outside_token *token, EVP_PKEY *key)
{
    const algorithm *used = token->algorithm;
    pd_autobuffer pd_buffer der = {0};
    if (used->coordinate_bytes && !append_der(&der, &token->signature, used->coordinate_bytes))
        return false;
    const pd_buffer *signature = used->coordinate_bytes ? &der : &token->signature;
    pd_auto(EVP_MD_CTX) EVP_MD_CTX *context = EVP_MD_CTX_new();
    EVP_PKEY_CTX *options;
    if (!context ||
        EVP_DigestVerifyInit_ex(context, &options, used->digest, NULL, NULL, key, NULL) != 1)
        return false;
    if (used->pss && (EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING) != 1 ||
                      EVP_PKEY_CTX_set_rsa_pss_saltlen(options, RSA_PSS_SALTLEN_DIGEST) != 1))
        return false;
    return EVP_DigestVerify(context, signature->data, signature->length, token->signed_text.data,
                            token->signed_text.length) == 1;
}

/* The key decides what it may be used with, and not the token. */
static bool suits(const json_t *jwk, const algorithm *used)
{
    const char *pinned = pd_json_member_text(jwk, "alg");
    return pd_text_equal(pd_json_member_text(jwk, "kty"), used->key_type) &&
           (!used->curve || pd_text_equal(pd_json_member_text(jwk, "crv"), used->curve)) &&
           (!pinned || pd_text_equal(pinned, used->name));
}

int pd_outside_token_check_signature(const pd_outside_token *token, const json_t *keys,
                                     bool *lacks_key, pd_error *err)
{
    const char *id = pd_json_member_text(token->header, "kid");
    *lacks_key = true;
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const json_t *jwk = json_array_get(keys, i);
        if (id && !pd_text_equal(pd_json_member_text(jwk, "kid"), id))
            continue;
        *lacks_key = !id;
        pd_auto(EVP_PKEY) EVP_PKEY *key = suits(jwk, token->algorithm) ? pd_jwk_import(jwk) : NULL;
        bool is_good = key && is_signed_by(token, key);
        ERR_clear_error();
        if (is_good)
            return 0;
    }
    return pd_fail(err, PD_UNAUTHENTICATED, "the token has no valid %s signature by %s",
                   token->algorithm->name,
                   id && *lacks_key ? "a key that its issuer lists" : "its issuer");
}

static bool is_expected(const json_t *audience, const pd_expected_claims *expected)
{
    for (size_t i = 0; i < expected->audience_count; i++)
        if (pd_text_equal(expected->audiences[i], json_string_value(audience)))
            return true;
    return false;
}

static bool has_audience(const json_t *claim, const pd_expected_claims *expected)
{
    for (size_t i = 0; i < json_array_size(claim); i++)
        if (is_expected(json_array_get(claim, i), expected))
            return true;
    return is_expected(claim, expected);
}

/* A time may have a fraction. One that is no number reads as 0. */
static int64_t time_ms(const json_t *claim)
{
    double seconds = json_number_value(claim);
    return (int64_t)(1000 * PD_MIN(PD_MAX(seconds, 0.0), (double)PD_MAX_TIMESTAMP_SECONDS));
}

static bool has_begun(const json_t *claim, int64_t now_ms)
{
    return !claim || (json_is_number(claim) && time_ms(claim) <= now_ms + PD_TOKEN_CLOCK_SKEW_MS);
}

int pd_outside_token_check_claims(const pd_outside_token *token, pd_expected_claims expected,
                                  int64_t *expire_ms, pd_error *err)
{
    const json_t *claims = token->claims;
    if (!pd_text_equal(pd_json_member_text(claims, "iss"), expected.issuer))
        return pd_fail(err, PD_UNAUTHENTICATED, "the token is not from %s", expected.issuer);
    if (!has_audience(json_object_get(claims, "aud"), &expected))
        return pd_fail(
            err, PD_UNAUTHENTICATED,
            "the token is meant for another audience; ask the operator for the right one");
    *expire_ms = time_ms(json_object_get(claims, "exp"));
    if (*expire_ms <= expected.now_ms)
        return pd_fail(err, PD_UNAUTHENTICATED, "the token %s",
                       *expire_ms ? "has expired" : "does not say when it expires");
    if (!has_begun(json_object_get(claims, "nbf"), expected.now_ms) ||
        !has_begun(json_object_get(claims, "iat"), expected.now_ms))
        return pd_fail(err, PD_UNAUTHENTICATED,
                       "the token is not valid yet; check that the machines' clocks agree");
    return 0;
}
