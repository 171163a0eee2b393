#include "common/http/tls.h"

#include <openssl/err.h>
#include <string.h>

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

SSL_CTX *pd_tls_server_context(const char *cert_file, const char *key_file, pd_error *err)
{
    pd_auto(SSL_CTX) SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    pd_assert(context);
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* What HTTP/2 allows with TLS 1.2. */
    SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    return load_identity(context, cert_file, key_file, err) < 0 ? NULL : pd_take(context);
}
