#include "common/token/token.h"

#include <jwt.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/user_text.h"
#include "common/token/base64url.h"

#define MAX_KEY_FILE (16 * PD_KIB)
#define HEADER "{\"alg\":\"ES256\",\"typ\":\"JWT\"}"
enum { COORDINATE_BYTES = 32, MAX_DER_SIGNATURE = 72 };

struct pd_token_key {
    pd_buffer pem;
    EVP_PKEY *parsed;
};

typedef EVP_PKEY *pem_reader(BIO *input, EVP_PKEY **key, pem_password_cb *ask, void *password);

PD_DEFINE_CLEANUP(jwt_t, jwt_free)
PD_DEFINE_CLEANUP(BIO, BIO_free)
PD_DEFINE_CLEANUP(EVP_MD_CTX, EVP_MD_CTX_free)
PD_DEFINE_CLEANUP(ECDSA_SIG, ECDSA_SIG_free)

static bool parse_p256(pd_token_key *key, pem_reader *read_key)
{
    pd_auto(BIO) BIO *input = BIO_new_mem_buf(key->pem.data, (int)key->pem.length);
    /* The empty password keeps OpenSSL from asking at the terminal. */
    key->parsed = input ? read_key(input, NULL, NULL, "") : NULL;
    char curve[32];
    bool named = key->parsed && EVP_PKEY_get_group_name(key->parsed, curve, sizeof curve, NULL);
    ERR_clear_error();
    return named && pd_text_equal(curve, SN_X9_62_prime256v1);
}

static pd_token_key *load(const char *path, pem_reader *read_key, const char *kind, pd_error *err)
{
    pd_auto(pd_token_key) pd_token_key *key = pd_new(pd_token_key);
    if (pd_refuse_utf16(path, err) < 0 ||
        pd_file_read(AT_FDCWD, path, MAX_KEY_FILE, &key->pem, err) < 0)
        return NULL;
    if (!parse_p256(key, read_key)) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "",
                     "%s must hold an unencrypted P-256 %s key in PEM form", path, kind);
        return NULL;
    }
    return pd_take(key);
}

pd_token_key *pd_token_key_load_private(const char *path, pd_error *err)
{
    return load(path, PEM_read_bio_PrivateKey, "private", err);
}

pd_token_key *pd_token_key_load_public(const char *path, pd_error *err)
{
    return load(path, PEM_read_bio_PUBKEY, "public", err);
}

static pd_token_key *parse(const char *pem, pem_reader *read_key, const char *kind, pd_error *err)
{
    pd_auto(pd_token_key) pd_token_key *key = pd_new(pd_token_key);
    pd_buffer_append_text(&key->pem, pem);
    if (!parse_p256(key, read_key)) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "a key is no unencrypted P-256 %s key", kind);
        return NULL;
    }
    return pd_take(key);
}

pd_token_key *pd_token_key_parse_private(const char *pem, pd_error *err)
{
    return parse(pem, PEM_read_bio_PrivateKey, "private", err);
}

pd_token_key *pd_token_key_parse_public(const char *pem, pd_error *err)
{
    return parse(pem, PEM_read_bio_PUBKEY, "public", err);
}

void pd_token_key_free(pd_token_key *key)
{
    if (!key)
        return;
    if (key->pem.length)
        explicit_bzero(key->pem.data, key->pem.length);
    pd_buffer_done(&key->pem);
    EVP_PKEY_free(key->parsed);
    free(key);
}

static char *encode_claims(const pd_token *token, int64_t now_ms)
{
    pd_auto(jwt_t) jwt_t *jwt = NULL;
    bool failed = jwt_new(&jwt) || jwt_add_grant(jwt, "iss", token->issuer) ||
                  jwt_add_grant(jwt, "aud", token->audience) ||
                  jwt_add_grant_int(jwt, "nbf", now_ms / 1000) ||
                  jwt_add_grant_int(jwt, "exp", token->expire_ms / 1000);
    for (size_t i = 0; i < token->claim_count && !failed; i++)
        failed = jwt_add_grant(jwt, token->claims[i].name, token->claims[i].value);
    return failed ? NULL : jwt_get_grants_json(jwt, NULL);
}

/* As RFC 7518 has it for ES256: R and then S, in place of OpenSSL's DER. */
static bool sign(EVP_PKEY *key, const pd_buffer *text, uint8_t signature[2 * COORDINATE_BYTES])
{
    pd_auto(EVP_MD_CTX) EVP_MD_CTX *context = EVP_MD_CTX_new();
    uint8_t der[MAX_DER_SIGNATURE];
    size_t length = sizeof der;
    if (!context || EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) != 1 ||
        EVP_DigestSign(context, der, &length, (const uint8_t *)text->data, text->length) != 1)
        return false;
    pd_auto(ECDSA_SIG) ECDSA_SIG *pair = d2i_ECDSA_SIG(NULL, &(const uint8_t *){der}, (long)length);
    return pair && BN_bn2binpad(ECDSA_SIG_get0_r(pair), signature, COORDINATE_BYTES) > 0 &&
           BN_bn2binpad(ECDSA_SIG_get0_s(pair), signature + COORDINATE_BYTES, COORDINATE_BYTES) > 0;
}

/* libjwt would parse the key for each token, which takes ten times as long as signing. */
char *pd_token_sign(const pd_token_key *key, const pd_token *token, int64_t now_ms, pd_error *err)
{
    pd_autofree char *claims = encode_claims(token, now_ms);
    pd_autobuffer pd_buffer text = {0};
    pd_base64url_encode(&text, HEADER, strlen(HEADER));
    pd_buffer_append_text(&text, ".");
    if (claims)
        pd_base64url_encode(&text, claims, strlen(claims));
    uint8_t signature[2 * COORDINATE_BYTES];
    if (!claims || !sign(key->parsed, &text, signature)) {
        ERR_clear_error();
        pd_error_set(err, PD_INTERNAL, "", "cannot sign a token for %s", token->audience);
        return NULL;
    }
    pd_buffer_append_text(&text, ".");
    pd_base64url_encode(&text, signature, sizeof signature);
    return pd_strdup(pd_buffer_text(&text));
}

/* A claim that is missing or no number reads as 0. */
static int64_t time_claim_ms(jwt_t *jwt, const char *name)
{
    long seconds = jwt_get_grant_int(jwt, name);
    return seconds > 0 && seconds < INT64_MAX / 1000 ? seconds * 1000 : 0;
}

static int check_claims(jwt_t *jwt, int64_t now_ms, pd_token *token, pd_arena *arena, pd_error *err)
{
    if (!pd_text_equal(jwt_get_grant(jwt, "iss"), token->issuer))
        return pd_fail(err, PD_UNAUTHENTICATED, "the token is not from %s", token->issuer);
    if (!pd_text_equal(jwt_get_grant(jwt, "aud"), token->audience))
        return pd_fail(err, PD_UNAUTHENTICATED, "the token is not meant for %s", token->audience);
    token->expire_ms = time_claim_ms(jwt, "exp");
    if (token->expire_ms <= now_ms - token->grace_ms)
        return pd_fail(err, PD_UNAUTHENTICATED, "the token has expired");
    if (time_claim_ms(jwt, "nbf") > now_ms + PD_TOKEN_CLOCK_SKEW_MS)
        return pd_fail(err, PD_UNAUTHENTICATED,
                       "the token is not valid yet; check that the machines' clocks agree");

    for (pd_claim *claim = token->claims; claim < token->claims + token->claim_count; claim++) {
        const char *value = jwt_get_grant(jwt, claim->name);
        if (!value && !claim->optional)
            return pd_fail(err, PD_UNAUTHENTICATED, "the token lacks the claim %s", claim->name);
        claim->value = pd_arena_strdup(arena, value ? value : "");
    }
    return 0;
}

int pd_token_verify(const pd_token_key *key, const char *text, int64_t now_ms, pd_token *token,
                    pd_arena *arena, pd_error *err)
{
    if (pd_text_empty(text) || strlen(text) > PD_MAX_TOKEN_LENGTH)
        return pd_fail(err, PD_UNAUTHENTICATED, "the token is missing or too long");
    pd_auto(jwt_t) jwt_t *jwt = NULL;
    if (jwt_decode(&jwt, text, key->pem.data, (int)key->pem.length) != 0 ||
        jwt_get_alg(jwt) != JWT_ALG_ES256) {
        /* What libjwt leaves there would confuse this thread's next TLS call. */
        ERR_clear_error();
        return pd_fail(err, PD_UNAUTHENTICATED, "the token has no valid signature");
    }
    return check_claims(jwt, now_ms, token, arena, err);
}
