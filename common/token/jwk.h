/* JSON Web Keys (RFC 7517), as OpenSSL's public keys and back. */
#pragma once

#include <openssl/evp.h>

#include "common/json/json.h"

#define PD_MAX_JWKS_BYTES (256 * PD_KIB)
#define PD_MAX_JWKS_KEYS 100

/* A string member, or NULL if it is none. */
const char *pd_json_member_text(const json_t *object, const char *name);

/* NULL unless it is for signatures, and is RSA of 2048 to 8192 bits, on P-256, P-384 or P-521, or
 * Ed25519. The caller frees it. */
EVP_PKEY *pd_jwk_import(const json_t *jwk);

/* Gives the array `keys` of a set, as a new reference. It fails if none of them can be imported, or
 * if one has a private part. */
json_t *pd_jwks_parse(const void *text, size_t length, pd_error *err);

/* The public half of an RSA key, for RS256. Its `kid` is its thumbprint (RFC 7638). */
json_t *pd_jwk_export_rsa(const EVP_PKEY *key);
