/* TLS settings for a server. */
#pragma once

#include <openssl/ssl.h>

#include "common/base/memory.h"

PD_DEFINE_CLEANUP(SSL_CTX, SSL_CTX_free)

/* TLS 1.2 and later, offering HTTP/2 and HTTP/1.1. `cert_file` may hold a chain. */
SSL_CTX *pd_tls_server_context(const char *cert_file, const char *key_file, pd_error *err);
