/* Limits, timeouts and TLS. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/http/tls.h"
#include "common/pki/pki.h"
#include "tests/unit/http/client1.h"

enum { SHORT_MS = 50 };

static void expect_failure_to_start(struct bench *bench, const char *text)
{
    pd_error err;
    assert_null(pd_http_server_new(bench->loop, &bench->options, &err));
    assert_contains(err.message, text);
}

static void bad_settings_are_named(void **state)
{
    struct bench *bench = *state;
    bench_connect(bench, NULL);
    pd_autofree char *taken = pd_format("127.0.0.1:%d", pd_http_server_port(bench->server));
    bench->options.address = taken;
    expect_failure_to_start(bench, "the port is in use");
    bench->options.address = "127.0.0.1";
    expect_failure_to_start(bench, "lacks a port");
    bench->options.cert_file = "/missing.pem";
    expect_failure_to_start(bench, "both a certificate and its key");
    bench->options.key_file = "/missing.key";
    expect_failure_to_start(bench, "/missing.pem as a PEM certificate: No such file");
}

static void a_head_that_trickles_is_cut_off(void **state)
{
    struct bench *bench = *state;
    bench->options.head_timeout_ms = SHORT_MS;
    assert_string_equal(expect_close(bench, send_request(bench, "")), "");
    pd_socket *client = send_request(bench, "GET /hello HTTP/1.1\r\nA:");
    for (; !client->closed; bench_turn(bench))
        pd_buffer_append_text(&client->output, " ");
    assert_int_equal(client->input.length, 0);
}

static void idle_connections_close_and_busy_ones_stay(void **state)
{
    struct bench *bench = *state;
    bench->options.idle_timeout_ms = SHORT_MS;
    pd_socket *busy = send_request(bench, GET("/hold"));
    bench_held(bench, 0);
    assert_contains(expect_close(bench, send_request(bench, GET("/hello"))), "hello");
    pd_http_reply(pd_take(bench->held[0]), 200, NULL, "late", 4);
    expect_text(bench, busy, "late");
}

static void a_draining_server_finishes_its_requests_and_takes_no_more(void **state)
{
    struct bench *bench = *state;
    pd_socket *idle = send_request(bench, GET("/hello"));
    expect_text(bench, idle, "hello");
    pd_socket *busy = send_request(bench, GET("/hold"));
    bench_held(bench, 0);
    pd_socket *queued = send_request(bench, GET("/hello"));

    pd_http_server_drain(bench->server);
    assert_string_equal(expect_close(bench, idle), "");
    assert_contains(expect_close(bench, queued), "hello");
    pd_http_reply(pd_take(bench->held[0]), 200, NULL, "late", 4);
    expect_text(bench, busy, "connection: close");
    assert_contains(expect_close(bench, busy), "late");
}

static void a_client_that_never_reads_is_cut_off(void **state)
{
    struct bench *bench = *state;
    bench->options.send_timeout_ms = SHORT_MS;
    send_request(bench, GET("/hold"));
    pd_http_exchange *exchange = bench_held(bench, 0);
    pd_http_respond(exchange, 200, -1);
    for (; !pd_stream_status(exchange->body); bench_turn(bench))
        send_chunk(exchange->body);
}

static void reply_with_filler(pd_http_exchange **exchange, size_t size)
{
    pd_autofree char *filler = pd_alloc(size);
    pd_http_reply(pd_take(*exchange), 200, NULL, filler, size);
}

static size_t read_to_the_end(struct bench *bench, pd_socket *client)
{
    size_t total = 0;
    for (; !client->closed || client->input.length > 0; bench_turn(bench)) {
        total += client->input.length;
        pd_buffer_done(&client->input);
    }
    return total;
}

static void unread_responses_are_bounded_and_the_oldest_gives_way(void **state)
{
    /* More than the kernel's buffers take. */
    const size_t size = 48 * PD_MIB;
    struct bench *bench = *state;
    pd_socket *clients[2];
    for (size_t i = 0; i < PD_COUNT(clients); i++) {
        clients[i] = send_request(bench, "GET /hold HTTP/1.0\r\n\r\n");
        bench_held(bench, i);
        reply_with_filler(&bench->held[i], size);
        bench_until(bench, clients[i]->input.length > 0);
    }
    assert_true(read_to_the_end(bench, clients[1]) > size);
    assert_true(read_to_the_end(bench, clients[0]) < size);
}

static void a_body_that_never_ends_is_cut_off(void **state)
{
    struct bench *bench = *state;
    bench->options.gather_timeout_ms = SHORT_MS;
    pd_socket *client = send_request(bench, "PUT /collect HTTP/1.1\r\nContent-Length: 2\r\n\r\nx");
    assert_string_equal(expect_close(bench, client), "");
}

static pd_socket *upload(struct bench *bench, size_t size)
{
    pd_socket *client = send_request(bench, "");
    pd_buffer_printf(&client->output, "PUT /collect HTTP/1.1\r\nContent-Length: %zu\r\n\r\n", size);
    queue_filler(client, size);
    return client;
}

static void gathered_bodies_are_bounded_singly_and_together(void **state)
{
    struct bench *bench = *state;
    bench->options.max_gathered = 2 * PD_MIB;
    expect_text(bench, upload(bench, PD_MIB + 1), "larger than the limit");

    send_request(bench, GET("/hold"));
    assert_int_equal(pd_http_gathering(bench_held(bench, 0), 2 * PD_MIB, NULL), 0);
    expect_text(bench, upload(bench, PD_MIB), "too many large requests");
    expect_text(bench, upload(bench, PD_HTTP_SMALL_BODY), "got 131072");
    pd_http_abort(pd_take(bench->held[0]));
    expect_text(bench, upload(bench, PD_MIB), "got 1048576");
}

static void at_the_limit_an_idle_connection_makes_room_and_a_busy_one_does_not(void **state)
{
    struct bench *bench = *state;
    bench->options.max_connections = 1;
    pd_socket *idle = send_request(bench, GET("/hello"));
    expect_text(bench, idle, "hello");
    send_request(bench, GET("/hold"));
    pd_http_exchange *busy = bench_held(bench, 0);
    expect_close(bench, idle);
    assert_string_equal(expect_close(bench, send_request(bench, GET("/hello"))), "");
    assert_null(pd_stream_status(busy->body));
}

static void accepting_resumes_when_descriptors_are_back(void **state)
{
    struct bench *bench = *state;
    pd_socket *client = send_request(bench, GET("/hello"));
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    int lowest_free = dup(STDERR_FILENO);
    close(lowest_free);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){lowest_free, limit.rlim_max}), 0);
    for (int i = 0; i < 10; i++)
        bench_turn(bench);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(client->input.length, 0);
    expect_text(bench, client, "hello");
}

/* A path that reads as `text` for as long as `fd` is open. */
static char *memory_file(const char *text, int *fd)
{
    *fd = memfd_create("pem", MFD_CLOEXEC);
    assert_int_equal(pd_write_all(*fd, text, strlen(text), NULL), 0);
    return pd_format("/proc/self/fd/%d", *fd);
}

static void tls_carries_large_bodies_and_prefers_http2(void **state)
{
    struct bench *bench = *state;
    pd_autocredential pd_credential identity = {0};
    pd_error err;
    assert_ok(pd_pki_new_authority("test", (pd_validity){0, INT32_MAX}, &identity, &err), &err);
    pd_autoclose int cert_fd, key_fd;
    pd_autofree char *cert_file = memory_file(identity.certificate, &cert_fd);
    pd_autofree char *key_file = memory_file(identity.key, &key_fd);
    bench->options.cert_file = cert_file;
    bench->options.key_file = key_file;
    pd_auto(SSL_CTX) SSL_CTX *context = SSL_CTX_new(TLS_client_method());

    pd_socket *client = bench_connect(bench, SSL_new(context));
    pd_buffer_printf(&client->output, "PUT /collect HTTP/1.1\r\nContent-Length: %zu\r\n\r\n",
                     PD_MIB);
    queue_filler(client, PD_MIB);
    pd_buffer_append_text(&client->output, GET("/describe"));
    expect_text(bench, client, "got 1048576");
    expect_text(bench, client, "|tls");

    SSL *offering = SSL_new(context);
    SSL_set_alpn_protos(offering, (const uint8_t *)"\x08http/1.1\x02h2", 12);
    bench_connect(bench, offering);
    bench_until(bench, SSL_is_init_finished(offering));
    const uint8_t *chosen;
    unsigned length;
    SSL_get0_alpn_selected(offering, &chosen, &length);
    assert_int_equal(length, 2);
    assert_memory_equal(chosen, "h2", 2);

    assert_null(strstr(expect_close(bench, send_request(bench, GET("/hello"))), "hello"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        bench_test(bad_settings_are_named),
        bench_test(a_head_that_trickles_is_cut_off),
        bench_test(idle_connections_close_and_busy_ones_stay),
        bench_test(a_draining_server_finishes_its_requests_and_takes_no_more),
        bench_test(a_client_that_never_reads_is_cut_off),
        bench_test(unread_responses_are_bounded_and_the_oldest_gives_way),
        bench_test(a_body_that_never_ends_is_cut_off),
        bench_test(gathered_bodies_are_bounded_singly_and_together),
        bench_test(at_the_limit_an_idle_connection_makes_room_and_a_busy_one_does_not),
        bench_test(accepting_resumes_when_descriptors_are_back),
        bench_test(tls_carries_large_bodies_and_prefers_http2),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
