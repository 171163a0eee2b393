/* A private certificate authority. Keys are P-256, and everything is PEM text. */
#pragma once

#include <stdint.h>

#include "common/base/memory.h"

/* A zeroed one is empty. It owns both strings. */
typedef struct pd_credential {
    char *certificate;
    char *key;
} pd_credential;

/* Wipes the key, frees both, and leaves the credential empty. */
void pd_credential_done(pd_credential *credential);
#define pd_autocredential pd_cleanup(pd_credential_done)

/* In seconds since the Unix epoch. */
typedef struct pd_validity {
    int64_t from;
    int64_t until;
} pd_validity;

/* Both return text that the caller frees, or NULL. */
char *pd_pki_new_key(pd_error *err);
char *pd_pki_public_key(const char *private_key, pd_error *err);

/* Fills the empty `out` with a self-signed authority that can sign leaves only. */
int pd_pki_new_authority(const char *name, pd_validity validity, pd_credential *out, pd_error *err);

/* The same, with room for one authority between it and the leaves. */
int pd_pki_new_root(const char *name, pd_validity validity, pd_credential *out, pd_error *err);

/* A certificate by which the holder of `public_key` can sign servers' leaves below `root`. The
 * caller frees it. NULL on failure, which is PD_INVALID_ARGUMENT for a key that is not P-256. */
char *pd_pki_delegate(const pd_credential *root, const char *name, const char *public_key,
                      pd_validity validity, pd_error *err);

/* Fills the empty `out` with a new key and its certificate, good for a client and for a server.
 * `names` holds DNS names and IP addresses, and ends with NULL; the first is the common name too.
 */
int pd_pki_issue(const pd_credential *authority, const char *const *names, pd_validity validity,
                 pd_credential *out, pd_error *err);

/* The same for somebody else's P-256 key. Returns the certificate, which the caller frees, or NULL.
 */
char *pd_pki_certify(const pd_credential *authority, const char *const *names,
                     const char *public_key, pd_validity validity, pd_error *err);

/* Fills the empty `out` from a text with a key and its certificate, which others may follow. */
int pd_pki_split(const char *text, pd_credential *out, pd_error *err);

/* When the first certificate in `text` runs out. */
int pd_pki_expiry(const char *text, int64_t *time, pd_error *err);

/* Succeeds if the key is the certificate's and a peer that trusts `authority`, a certificate, would
 * accept it at `time`. An authority is checked against itself. */
int pd_pki_check(const pd_credential *credential, const char *authority, int64_t time,
                 pd_error *err);
