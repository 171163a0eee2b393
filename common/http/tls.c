#include "common/http/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "common/base/user_text.h"

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_length,
                           const unsigned char *offered, unsigned offered_length, void *user)
{
    static const unsigned char ours[] = "\x02h2\x08http/1.1";
    (void)ssl;
    (void)user;
    int result = SSL_select_next_proto((unsigned char **)chosen, chosen_length, ours,
                                       sizeof ours - 1, offered, offered_length);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

static int fail_to_load(const char *what, const char *file, pd_error *err)
{
    unsigned long code = ERR_get_error();
    const char *cause =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    ERR_clear_error();
    return pd_fail(err, PD_INVALID_ARGUMENT, "cannot use %s as %s: %s", file, what,
                   cause ? cause : "unknown error");
}

static int load_identity(SSL_CTX *context, const char *cert_file, const char *key_file,
                         pd_error *err)
{
    if (pd_refuse_utf16(cert_file, err) < 0 || pd_refuse_utf16(key_file, err) < 0)
        return -1;
    /* An empty passphrase makes an encrypted key fail, where OpenSSL would ask at the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    ERR_clear_error();
    if (SSL_CTX_use_certificate_chain_file(context, cert_file) != 1)
        return fail_to_load("a PEM certificate", cert_file, err);
    if (SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return fail_to_load("the certificate's unencrypted PEM key", key_file, err);
    return 0;
}

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    pd_assert(context);
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    return context;
}

SSL_CTX *pd_tls_nameless_server_context(void)
{
    SSL_CTX *context = new_context(TLS_server_method());
    /* What HTTP/2 allows with TLS 1.2. */
    SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    return context;
}

SSL_CTX *pd_tls_server_context(const char *cert_file, const char *key_file, pd_error *err)
{
    pd_auto(SSL_CTX) SSL_CTX *context = pd_tls_nameless_server_context();
    return load_identity(context, cert_file, key_file, err) < 0 ? NULL : pd_take(context);
}

/* A damaged certificate in a bundle does not take the others with it. */
static size_t trust_all(X509_STORE *store, const char *pem)
{
    static const char begin[] = "-----BEGIN CERTIFICATE-----";
    size_t count = 0;
    for (const char *at = strstr(pem, begin), *next; at; at = next) {
        next = strstr(at + 1, begin);
        BIO *in = BIO_new_mem_buf(at, next ? (int)(next - at) : -1);
        X509 *certificate = in ? PEM_read_bio_X509(in, NULL, NULL, "") : NULL;
        count += certificate && X509_STORE_add_cert(store, certificate);
        X509_free(certificate);
        BIO_free(in);
    }
    ERR_clear_error();
    return count;
}

SSL_CTX *pd_tls_client_context(const char *trusted_pem, pd_error *err)
{
    pd_auto(SSL_CTX) SSL_CTX *context = new_context(TLS_client_method());
    if (trust_all(SSL_CTX_get_cert_store(context), trusted_pem) == 0) {
        pd_error_set(err, PD_FAILED_PRECONDITION, "", "no certificate authority is trusted");
        return NULL;
    }
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    /* So that a company's intermediate can be trusted without its root. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    return pd_take(context);
}

SSL_CTX *pd_tls_unverified_client_context(void)
{
    return new_context(TLS_client_method());
}

SSL *pd_tls_client(SSL_CTX *context, const char *host, bool offer_http2)
{
    SSL *ssl = SSL_new(context);
    pd_assert(ssl);
    SSL_set_connect_state(ssl);
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host) != 1) {
        SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
        pd_assert(*host && SSL_set1_host(ssl, host) && SSL_set_tlsext_host_name(ssl, host));
    }
    const char *offer = offer_http2 ? "\x02h2\x08http/1.1" : "\x08http/1.1";
    pd_assert(SSL_set_alpn_protos(ssl, (const unsigned char *)offer, (unsigned)strlen(offer)) == 0);
    return ssl;
}

bool pd_tls_chose_http2(const SSL *ssl)
{
    const unsigned char *name;
    unsigned length;
    SSL_get0_alpn_selected(ssl, &name, &length);
    return length == 2 && memcmp(name, "h2", 2) == 0;
}
