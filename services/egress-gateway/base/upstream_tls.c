#include "services/egress-gateway/base/upstream_tls.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "services/egress-gateway/base/cache.h"

enum { CACHED_SESSIONS = 256 };

struct upstream_tls {
    char *trusted_pem;
    SSL_CTX *context; /* made on first use: reading a system's CAs takes long */
    int key_index;    /* where a connection keeps its key in `sessions` */
    cache sessions;
};

static void free_session(void *session)
{
    SSL_SESSION_free(session);
}

static void free_key(void *ssl, void *key, CRYPTO_EX_DATA *data, int index, long number, void *user)
{
    (void)ssl, (void)data, (void)index, (void)number, (void)user;
    free(key);
}

upstream_tls *upstream_tls_new(void)
{
    upstream_tls *client = pd_new(upstream_tls);
    client->trusted_pem = pd_strdup("");
    client->key_index = SSL_get_ex_new_index(0, NULL, NULL, NULL, free_key);
    cache_init(&client->sessions, CACHED_SESSIONS, free_session);
    return client;
}

static void forget(upstream_tls *client)
{
    if (client->context)
        SSL_CTX_set_app_data(client->context, NULL);
    SSL_CTX_free(pd_take(client->context));
    cache_clear(&client->sessions);
    free(pd_take(client->trusted_pem));
}

void upstream_tls_free(upstream_tls *client)
{
    if (client)
        forget(client);
    free(client);
}

void upstream_tls_trust(upstream_tls *client, const char *trusted_pem)
{
    if (pd_text_equal(client->trusted_pem, trusted_pem))
        return;
    forget(client);
    client->trusted_pem = pd_strdup(trusted_pem);
}

/* Only copies are kept and lent: OpenSSL spoils the session of a connection that is cut off. */
static int keep_session(SSL *ssl, SSL_SESSION *session)
{
    upstream_tls *client = SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl));
    if (client)
        cache_put(&client->sessions, SSL_get_ex_data(ssl, client->key_index),
                  SSL_SESSION_dup(session));
    return 0;
}

static int prepare(upstream_tls *client, pd_error *err)
{
    client->context = pd_tls_client_context(client->trusted_pem, err);
    if (!client->context)
        return -1;
    SSL_CTX_set_app_data(client->context, client);
    SSL_CTX_set_session_cache_mode(client->context,
                                   SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(client->context, keep_session);
    return 0;
}

SSL *upstream_tls_begin(upstream_tls *client, const char *host, uint16_t port, bool offer_http2,
                        pd_error *err)
{
    if (!client->context && prepare(client, err) < 0)
        return NULL;
    SSL *ssl = pd_tls_client(client->context, host, offer_http2);
    char *key = pd_format("%s:%u:%d", host, port, offer_http2);
    pd_assert(SSL_set_ex_data(ssl, client->key_index, key));
    const SSL_SESSION *kept = cache_get(&client->sessions, key);
    SSL_SESSION *copy = kept ? SSL_SESSION_dup(kept) : NULL;
    SSL_set_session(ssl, copy);
    SSL_SESSION_free(copy);
    return ssl;
}
