#include "tests/unit/images/mock.h"

#include <arpa/inet.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <unistd.h>

#include "common/base/buffer.h"
#include "common/base/lock.h"
#include "common/base/text.h"

enum { MAX_ROUTES = 64 };

struct mock {
    int listener, port;
    char authority[32];
    SSL_CTX *tls;
    pthread_t thread;
    pd_monitor monitor;
    route routes[MAX_ROUTES];
    size_t count;
    pd_buffer heads;
};

static bool read_head(mock *self, BIO *peer, pd_buffer *head)
{
    pd_buffer_truncate(head, 0);
    for (char byte; !strstr(pd_buffer_text(head), "\r\n\r\n"); pd_buffer_append(head, &byte, 1))
        if (BIO_read(peer, &byte, 1) != 1)
            return false;
    PD_LOCK(&self->monitor);
    pd_buffer_append(&self->heads, head->data, head->length);
    return true;
}

static route choose(mock *self, const char *head)
{
    PD_LOCK(&self->monitor);
    for (route *each = self->routes + self->count; each-- > self->routes;) {
        if (each->times < 0 || !pd_text_after(head + strlen("GET "), each->target) ||
            (each->only_if && !strstr(head, each->only_if)))
            continue;
        if (each->times && --each->times == 0)
            each->times = -1;
        return *each;
    }
    return (route){.status = 404, .body = bytes_of("{\"errors\":[{\"message\":\"unknown\"}]}")};
}

static void answer(mock *self, BIO *peer, const char *head)
{
    route chosen = choose(self, head);
    const char *range =
        chosen.status || chosen.ignores_range ? NULL : strstr(head, "Range: bytes=");
    size_t from = range ? strtoul(range + strlen("Range: bytes="), NULL, 10) : 0;
    size_t length = chosen.body.length - from;
    BIO_printf(peer, "HTTP/1.1 %d -\r\nConnection: close\r\nContent-Length: %zu\r\n%s\r\n",
               chosen.status ? chosen.status
               : range       ? 206
                             : 200,
               length, chosen.headers ? chosen.headers : "");
    if (length)
        BIO_write(peer, (const char *)chosen.body.data + from,
                  (int)(chosen.cut_after ? PD_MIN(chosen.cut_after, length) : length));
}

static void converse(mock *self, int fd)
{
    BIO *peer = BIO_new_socket(fd, BIO_CLOSE);
    pd_autobuffer pd_buffer head = {0};
    char first = 0;
    if (recv(fd, &first, 1, MSG_PEEK) == 1 && first == 'C' && read_head(self, peer, &head)) {
        BIO_puts(peer, "HTTP/1.1 200 -\r\n\r\n");
        (void)recv(fd, &first, 1, MSG_PEEK);
    }
    if (self->tls)
        peer = BIO_push(BIO_new_ssl(self->tls, 0), peer);
    if (!self->tls && first != 'G') {
        (void)recv(fd, pd_buffer_reserve(&head, 8192), 8192, 0);
        BIO_puts(peer, "HTTP/1.1 400 -\r\n\r\n");
    } else if (read_head(self, peer, &head)) {
        answer(self, peer, pd_buffer_text(&head));
    }
    BIO_free_all(peer);
}

static void *serve(void *given)
{
    mock *self = given;
    for (int fd; (fd = accept4(self->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
        converse(self, fd);
    return NULL;
}

static SSL_CTX *context_of(const pd_credential *tls)
{
    pd_autofree char *both = pd_format("%s%s", tls->certificate, tls->key);
    pd_autoclose int fd = file_of(bytes_of(both));
    pd_autofree char *path = pd_format("/proc/self/fd/%d", fd);
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    assert_int_equal(SSL_CTX_use_certificate_file(context, path, SSL_FILETYPE_PEM), 1);
    assert_int_equal(SSL_CTX_use_PrivateKey_file(context, path, SSL_FILETYPE_PEM), 1);
    return context;
}

mock *mock_start(const char *address, const pd_credential *tls)
{
    (void)signal(SIGPIPE, SIG_IGN);
    mock *self = pd_new(mock);
    pd_monitor_init(&self->monitor);
    self->tls = tls ? context_of(tls) : NULL;
    self->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in at = {AF_INET, .sin_addr = {inet_addr(address)}};
    assert_true(bind(self->listener, (void *)&at, sizeof at) == 0 &&
                listen(self->listener, 8) == 0 &&
                getsockname(self->listener, (void *)&at, &(socklen_t){sizeof at}) == 0);
    self->port = ntohs(at.sin_port);
    pd_text_format(self->authority, sizeof self->authority, "%s:%d", address, self->port);
    assert_int_equal(pthread_create(&self->thread, NULL, serve, self), 0);
    return self;
}

void mock_stop(mock *self)
{
    shutdown(self->listener, SHUT_RDWR);
    pthread_join(self->thread, NULL);
    close(self->listener);
    SSL_CTX_free(self->tls);
    pd_buffer_done(&self->heads);
    pd_monitor_done(&self->monitor);
    free(self);
}

void mock_add(mock *self, route added)
{
    PD_LOCK(&self->monitor);
    pd_assert(self->count < MAX_ROUTES);
    self->routes[self->count++] = added;
}

int mock_port(const mock *self)
{
    return self->port;
}

const char *mock_authority(const mock *self)
{
    return self->authority;
}

int mock_saw(mock *self, const char *text)
{
    PD_LOCK(&self->monitor);
    int count = 0;
    for (const char *at = pd_buffer_text(&self->heads); (at = strstr(at, text)); at++)
        count++;
    return count;
}
