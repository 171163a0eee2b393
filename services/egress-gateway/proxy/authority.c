#include "services/egress-gateway/proxy/authority.h"

#include <openssl/pem.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/http/tls.h"
#include "services/egress-gateway/base/cache.h"
#include "services/egress-gateway/proxy/leaf.h"

enum { CACHED_LEAVES = 1024, RETRY_MS = 15000, DAY_SECONDS = 86400 };

struct authority {
    uplink *gateway;
    SSL_CTX *context;
    STACK_OF(X509) * chain; /* of the one certificate; NULL until there is one */
    EVP_PKEY *key;
    EVP_PKEY *leaf_key; /* for all leaves */
    cache leaves;
    int64_t expires_ms; /* these two by the wall clock, as the certificate goes */
    int64_t ask_after_ms;
    uplink_call *asking;
    EVP_PKEY *next_key;
    pd_list waiting;
};

static void free_leaf(void *leaf)
{
    X509_free(leaf);
}

authority *authority_new(uplink *gateway)
{
    authority *signer = pd_new(authority);
    signer->gateway = gateway;
    signer->context = pd_tls_nameless_server_context();
    /* Guests resume by ticket, so nothing is kept for them here. */
    SSL_CTX_set_session_cache_mode(signer->context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(signer->context, 1);
    cache_init(&signer->leaves, CACHED_LEAVES, free_leaf);
    pd_list_init(&signer->waiting);
    return signer;
}

static void retire(authority *signer)
{
    cache_clear(&signer->leaves);
    sk_X509_pop_free(signer->chain, X509_free);
    EVP_PKEY_free(signer->key);
    EVP_PKEY_free(signer->leaf_key);
}

void authority_free(authority *signer)
{
    if (!signer)
        return;
    uplink_cancel(signer->asking);
    retire(signer);
    EVP_PKEY_free(signer->next_key);
    SSL_CTX_free(signer->context);
    free(signer);
}

static EVP_PKEY *new_key(void)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    pd_assert(key);
    return key;
}

static int install(authority *signer, const Paddock__Internal__V1__GatewayToProxy *answer,
                   pd_error *err)
{
    bool fits = answer->kind_case == PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__KIND_CERTIFICATE;
    pd_auto(BIO) BIO *pem = BIO_new_mem_buf(fits ? answer->certificate->certificate : "", -1);
    pd_auto(X509) X509 *certificate = pem ? PEM_read_bio_X509(pem, NULL, NULL, "") : NULL;
    int days = 0, seconds = 0;
    if (!certificate || X509_check_private_key(certificate, signer->next_key) != 1 ||
        !ASN1_TIME_diff(&days, &seconds, NULL, X509_get0_notAfter(certificate)))
        return pd_fail(err, PD_INTERNAL, "the broker's answer is no certificate for its key");
    int64_t life_ms = ((int64_t)days * DAY_SECONDS + seconds) * 1000;
    if (life_ms <= 0)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the new certificate has expired; check the clocks of host and broker");
    retire(signer);
    signer->chain = sk_X509_new_null();
    pd_assert(sk_X509_push(signer->chain, pd_take(certificate)) == 1);
    signer->key = pd_take(signer->next_key);
    signer->leaf_key = new_key();
    signer->expires_ms = pd_wall_ms() + life_ms;
    signer->ask_after_ms = signer->expires_ms - life_ms / 2;
    return 0;
}

static void answered(void *user, const Paddock__Internal__V1__GatewayToProxy *answer,
                     const pd_error *failure)
{
    authority *signer = user;
    pd_error err;
    signer->asking = NULL;
    if (answer && install(signer, answer, &err) < 0)
        failure = &err;
    for (pd_list *node; (node = pd_list_shift(&signer->waiting));) {
        authority_wait *wait = PD_CONTAINER(node, authority_wait, link);
        wait->ready(wait->user, failure);
    }
}

static void ask(authority *signer, const char *sandbox_id)
{
    if (signer->asking)
        return;
    if (!signer->next_key)
        signer->next_key = new_key();
    pd_auto(BIO) BIO *pem = BIO_new(BIO_s_mem());
    pd_assert(pem && PEM_write_bio_PUBKEY(pem, signer->next_key) && BIO_write(pem, "", 1) == 1);

    Paddock__Internal__V1__ProxyToGateway__IssueCertificate issue =
        PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__ISSUE_CERTIFICATE__INIT;
    issue.sandbox_id = (char *)sandbox_id;
    BIO_get_mem_data(pem, &issue.public_key);
    Paddock__Internal__V1__ProxyToGateway question = PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__INIT;
    question.kind_case = PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_ISSUE_CERTIFICATE;
    question.issue_certificate = &issue;
    signer->ask_after_ms = pd_wall_ms() + RETRY_MS;
    signer->asking = uplink_ask(signer->gateway, &question, answered, signer);
}

void authority_maintain(authority *signer, const char *sandbox_id)
{
    if (pd_wall_ms() >= signer->ask_after_ms)
        ask(signer, sandbox_id);
}

bool authority_await(authority *signer, const char *sandbox_id, authority_wait *wait)
{
    if (pd_wall_ms() < signer->expires_ms)
        return false;
    pd_list_append(&signer->waiting, &wait->link);
    ask(signer, sandbox_id);
    return true;
}

SSL *authority_accept(authority *signer, const char *name, pd_error *err)
{
    X509 *leaf = cache_get(&signer->leaves, name);
    if (!leaf) {
        leaf = leaf_mint(name, signer->leaf_key, sk_X509_value(signer->chain, 0), signer->key);
        if (leaf)
            cache_put(&signer->leaves, name, leaf);
    }
    SSL *ssl = SSL_new(signer->context);
    if (!leaf || !ssl || SSL_use_cert_and_key(ssl, leaf, signer->leaf_key, signer->chain, 1) != 1) {
        SSL_free(ssl);
        pd_error_set(err, PD_INTERNAL, "", "none can be made for %s", name);
        return NULL;
    }
    SSL_set_accept_state(ssl);
    return ssl;
}
