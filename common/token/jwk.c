#include "common/token/jwk.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/param_build.h>
#include <openssl/sha.h>
#include <string.h>

#include "common/base/text.h"
#include "common/token/base64url.h"

enum { MIN_RSA_BITS = 2048, MAX_RSA_BITS = 8192 };

PD_DEFINE_CLEANUP(BIGNUM, BN_free)
PD_DEFINE_CLEANUP(EVP_PKEY_CTX, EVP_PKEY_CTX_free)
PD_DEFINE_CLEANUP(OSSL_PARAM_BLD, OSSL_PARAM_BLD_free)
PD_DEFINE_CLEANUP(OSSL_PARAM, OSSL_PARAM_free)

const char *pd_json_member_text(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

/* Some providers pad, though RFC 7515 says not to. */
static bool append_member(pd_buffer *out, const json_t *jwk, const char *name)
{
    const char *text = pd_json_member_text(jwk, name);
    return !pd_text_empty(text) && pd_base64url_decode(out, text, strcspn(text, "="));
}

static BIGNUM *number_of(const json_t *jwk, const char *name)
{
    pd_autobuffer pd_buffer bytes = {0};
    return append_member(&bytes, jwk, name) ? BN_bin2bn(bytes.data, (int)bytes.length, NULL) : NULL;
}

static EVP_PKEY *assemble(const char *type, OSSL_PARAM_BLD *parts)
{
    pd_auto(OSSL_PARAM) OSSL_PARAM *parameters = OSSL_PARAM_BLD_to_param(parts);
    pd_auto(EVP_PKEY_CTX) EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, type, NULL);
    EVP_PKEY *key = NULL;
    if (parameters && context && EVP_PKEY_fromdata_init(context) == 1)
        EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, parameters);
    return key;
}

static EVP_PKEY *import_rsa(const json_t *jwk, OSSL_PARAM_BLD *parts)
{
    pd_auto(BIGNUM) BIGNUM *modulus = number_of(jwk, "n");
    pd_auto(BIGNUM) BIGNUM *exponent = number_of(jwk, "e");
    if (!modulus || !exponent || BN_num_bits(modulus) < MIN_RSA_BITS ||
        BN_num_bits(modulus) > MAX_RSA_BITS || !BN_is_odd(exponent) || BN_is_one(exponent) ||
        !OSSL_PARAM_BLD_push_BN(parts, OSSL_PKEY_PARAM_RSA_N, modulus) ||
        !OSSL_PARAM_BLD_push_BN(parts, OSSL_PKEY_PARAM_RSA_E, exponent))
        return NULL;
    return assemble("RSA", parts);
}

/* OpenSSL checks that the point has the curve's size, and lies on it. */
static EVP_PKEY *import_ec(const json_t *jwk, const char *curve, OSSL_PARAM_BLD *parts)
{
    pd_autobuffer pd_buffer point = {0};
    pd_buffer_append_text(&point, "\x04"); /* uncompressed */
    bool is_known = pd_text_equal(curve, "P-256") || pd_text_equal(curve, "P-384") ||
                    pd_text_equal(curve, "P-521");
    if (!is_known || !append_member(&point, jwk, "x") || !append_member(&point, jwk, "y") ||
        !OSSL_PARAM_BLD_push_utf8_string(parts, OSSL_PKEY_PARAM_GROUP_NAME, curve, 0) ||
        !OSSL_PARAM_BLD_push_octet_string(parts, OSSL_PKEY_PARAM_PUB_KEY, point.data, point.length))
        return NULL;
    return assemble("EC", parts);
}

static EVP_PKEY *import_ed25519(const json_t *jwk)
{
    pd_autobuffer pd_buffer point = {0};
    if (!append_member(&point, jwk, "x"))
        return NULL;
    return EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, point.data, point.length);
}

/* A SPIFFE bundle has a word of its own for it. */
static bool is_for_signatures(const json_t *jwk)
{
    const char *use = pd_json_member_text(jwk, "use");
    const json_t *operations = json_object_get(jwk, "key_ops");
    bool verifies = !operations;
    for (size_t i = 0; i < json_array_size(operations); i++)
        verifies |= pd_text_equal(json_string_value(json_array_get(operations, i)), "verify");
    return verifies && (!use || pd_text_equal(use, "sig") || pd_text_equal(use, "jwt-svid"));
}

EVP_PKEY *pd_jwk_import(const json_t *jwk)
{
    const char *type = pd_json_member_text(jwk, "kty"), *curve = pd_json_member_text(jwk, "crv");
    pd_auto(OSSL_PARAM_BLD) OSSL_PARAM_BLD *parts = OSSL_PARAM_BLD_new();
    EVP_PKEY *key = NULL;
    if (!parts || !is_for_signatures(jwk))
        return NULL;
    if (pd_text_equal(type, "RSA"))
        key = import_rsa(jwk, parts);
    else if (pd_text_equal(type, "EC"))
        key = import_ec(jwk, curve, parts);
    else if (pd_text_equal(type, "OKP") && pd_text_equal(curve, "Ed25519"))
        key = import_ed25519(jwk);
    ERR_clear_error();
    return key;
}

static int check_keys(const json_t *keys, pd_error *err)
{
    if (!json_is_array(keys) || json_array_size(keys) > PD_MAX_JWKS_KEYS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a key set has a list \"keys\" of at most %d",
                       PD_MAX_JWKS_KEYS);
    bool is_usable = false;
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const json_t *jwk = json_array_get(keys, i);
        if (json_object_get(jwk, "d") || json_object_get(jwk, "k"))
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "keys[%zu] is a private key, which must not be in a key set", i);
        EVP_PKEY *key = is_usable ? NULL : pd_jwk_import(jwk);
        is_usable |= key != NULL;
        EVP_PKEY_free(key);
    }
    if (!is_usable)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the key set has no signing key that is RSA of at least %d bits, EC or "
                       "Ed25519",
                       MIN_RSA_BITS);
    return 0;
}

json_t *pd_jwks_parse(const void *text, size_t length, pd_error *err)
{
    pd_auto(json_t) json_t *set = NULL;
    if (length > PD_MAX_JWKS_BYTES) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "a key set may have %zu KiB",
                     PD_MAX_JWKS_BYTES / PD_KIB);
        return NULL;
    }
    if (pd_json_parse(text, length, &set, err) < 0 ||
        check_keys(json_object_get(set, "keys"), err) < 0)
        return NULL;
    return json_incref(json_object_get(set, "keys"));
}

static json_t *encoded(const void *data, size_t length)
{
    pd_autobuffer pd_buffer text = {0};
    pd_base64url_encode(&text, data, length);
    return json_string(pd_buffer_text(&text));
}

static json_t *export_number(const EVP_PKEY *key, const char *name)
{
    pd_auto(BIGNUM) BIGNUM *number = NULL;
    pd_assert(EVP_PKEY_get_bn_param(key, name, &number) == 1);
    pd_autofree uint8_t *bytes = pd_alloc((size_t)BN_num_bytes(number));
    return encoded(bytes, (size_t)BN_bn2bin(number, bytes));
}

json_t *pd_jwk_export_rsa(const EVP_PKEY *key)
{
    json_t *jwk =
        json_pack("{ss so so}", "kty", "RSA", "n", export_number(key, OSSL_PKEY_PARAM_RSA_N), "e",
                  export_number(key, OSSL_PKEY_PARAM_RSA_E));
    pd_autofree char *canonical = json_dumps(jwk, JSON_COMPACT | JSON_SORT_KEYS);
    pd_assert(canonical);
    uint8_t thumbprint[SHA256_DIGEST_LENGTH];
    SHA256((const uint8_t *)canonical, strlen(canonical), thumbprint);
    json_object_set_new(jwk, "kid", encoded(thumbprint, sizeof thumbprint));
    json_object_set_new(jwk, "use", json_string("sig"));
    json_object_set_new(jwk, "alg", json_string("RS256"));
    return jwk;
}
