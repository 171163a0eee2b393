#include "tests/contract/mock_server.h"

#include <netinet/in.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <stdlib.h>

#include "common/base/buffer.h"
#include "tests/unit/unit.h"

enum { HTTPS_PORT = 443, READ_STEP = 4096 };

struct mock_server {
    int listener;
    SSL_CTX *tls;
    const char *secret;
    pthread_t thread;
    _Atomic unsigned request_count;
};

PD_DEFINE_CLEANUP(BIO, BIO_free)
PD_DEFINE_CLEANUP(EVP_PKEY, EVP_PKEY_free)
PD_DEFINE_CLEANUP(SSL, SSL_free)
PD_DEFINE_CLEANUP(X509, X509_free)

static bool read_head(SSL *peer, pd_buffer *head)
{
    while (!strstr(pd_buffer_text(head), "\r\n\r\n")) {
        int count = SSL_read(peer, pd_buffer_reserve(head, READ_STEP), READ_STEP);
        if (count <= 0)
            return false;
        pd_buffer_commit(head, (size_t)count);
    }
    return true;
}

static void answer(mock_server *server, int fd)
{
    static const char name[] = "\r\nauthorization: ";
    pd_auto(SSL) SSL *peer = SSL_new(server->tls);
    pd_autobuffer pd_buffer head = {0};
    if (!SSL_set_fd(peer, fd) || SSL_accept(peer) != 1 || !read_head(peer, &head))
        return;
    server->request_count++;
    const char *header = strcasestr(pd_buffer_text(&head), name);
    const char *value = header ? header + strlen(name) : "";
    pd_autofree char *given = pd_strndup(value, strcspn(value, "\r"));
    pd_autofree char *body =
        pd_format("%s [%s]\n", strstr(given, server->secret) ? "known" : "anonymous", given);
    pd_autofree char *response =
        pd_format("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n%s",
                  strlen(body), body);
    SSL_write(peer, response, (int)strlen(response));
    SSL_shutdown(peer);
}

static void *serve(void *user)
{
    mock_server *server = user;
    for (int fd; (fd = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; pd_close(&fd))
        answer(server, fd);
    return NULL;
}

static SSL_CTX *make_context(const pd_credential *identity)
{
    pd_auto(BIO) BIO *certificate_text = BIO_new_mem_buf(identity->certificate, -1);
    pd_auto(BIO) BIO *key_text = BIO_new_mem_buf(identity->key, -1);
    pd_auto(X509) X509 *certificate = PEM_read_bio_X509(certificate_text, NULL, NULL, "");
    pd_auto(EVP_PKEY) EVP_PKEY *key = PEM_read_bio_PrivateKey(key_text, NULL, NULL, "");
    SSL_CTX *tls = SSL_CTX_new(TLS_server_method());
    assert_int_equal(SSL_CTX_use_cert_and_key(tls, certificate, key, NULL, 1), 1);
    return tls;
}

mock_server *mock_server_start(const pd_credential *identity, const char *secret)
{
    mock_server *server = pd_new(mock_server);
    server->tls = make_context(identity);
    server->secret = secret;
    server->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = {AF_INET, htons(HTTPS_PORT)};
    assert_int_equal(bind(server->listener, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(server->listener, SOMAXCONN), 0);
    assert_int_equal(pthread_create(&server->thread, NULL, serve, server), 0);
    return server;
}

void mock_server_stop(mock_server *server)
{
    shutdown(server->listener, SHUT_RDWR);
    pthread_join(server->thread, NULL);
    pd_close(&server->listener);
    SSL_CTX_free(server->tls);
    free(server);
}

unsigned mock_server_request_count(const mock_server *server)
{
    return server->request_count;
}
