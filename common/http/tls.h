/* TLS settings for servers and clients. */
#pragma once

#include <openssl/ssl.h>

#include "common/base/memory.h"

PD_DEFINE_CLEANUP(SSL_CTX, SSL_CTX_free)

/* TLS 1.2 and later, offering HTTP/2 and HTTP/1.1. `cert_file` may hold a chain. */
SSL_CTX *pd_tls_server_context(const char *cert_file, const char *key_file, pd_error *err);
/* The same, for a server that gives each connection a certificate of its own. */
SSL_CTX *pd_tls_nameless_server_context(void);

/* TLS 1.2 and later, trusting only the certificates in `trusted_pem`. */
SSL_CTX *pd_tls_client_context(const char *trusted_pem, pd_error *err);
/* TLS 1.2 and later, for a server that is known by the way to it. It takes any certificate. */
SSL_CTX *pd_tls_unverified_client_context(void);
/* A handshake that fails unless the server proves to be `host`, a valid name or address, if the
 * context verifies. */
SSL *pd_tls_client(SSL_CTX *context, const char *host, bool offer_http2);

bool pd_tls_chose_http2(const SSL *ssl);
