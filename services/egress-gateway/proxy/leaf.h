/* The certificates that guests are shown for the names whose TLS is inspected. */
#pragma once

#include <openssl/x509.h>

#include "common/base/memory.h"

PD_DEFINE_CLEANUP(BIO, BIO_free)
PD_DEFINE_CLEANUP(X509, X509_free)

/* For `name`, which may be an IPv4 address, and valid as long as `issuer`. NULL on failure. */
X509 *leaf_mint(const char *name, EVP_PKEY *key, X509 *issuer, EVP_PKEY *issuer_key);
