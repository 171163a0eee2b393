/* Verified TLS to the outside, with sessions that are resumed. */
#pragma once

#include "common/http/tls.h"

typedef struct upstream_tls upstream_tls;

upstream_tls *upstream_tls_new(void);
/* Handshakes that it began may outlast it. Accepts NULL. */
void upstream_tls_free(upstream_tls *client);

/* Replaces the trusted CAs. If they differ, sessions that the old ones vouched for are dropped. */
void upstream_tls_trust(upstream_tls *client, const char *trusted_pem);

/* `host` is a name or an address. */
SSL *upstream_tls_begin(upstream_tls *client, const char *host, uint16_t port, bool offer_http2,
                        pd_error *err);
