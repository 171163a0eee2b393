/* How a socket ends. Its peer is another socket on the same loop. */
#include <netinet/in.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/http/socket.h"
#include "common/http/tls.h"
#include "tests/unit/unit.h"

struct pair {
    pd_loop *loop;
    pd_socket *near;
    pd_socket *far;
    size_t wakings;
};

static void flush_near(void *user)
{
    struct pair *pair = user;
    pair->wakings++;
    pd_socket_flush(pair->near);
}

static void flush_far(void *user)
{
    pd_socket_flush(((struct pair *)user)->far);
}

static int connect_pair(void **state)
{
    struct pair *pair = *state = pd_new(struct pair);
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *any = (struct sockaddr *)&address;
    pd_autoclose int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(listener, any, sizeof address) < 0 || listen(listener, 1) < 0 ||
        getsockname(listener, any, &(socklen_t){sizeof address}) < 0 ||
        connect(fd, any, sizeof address) < 0)
        return -1;
    pair->loop = pd_loop_new();
    pair->near = pd_socket_new(pair->loop, fd, NULL, flush_near, pair);
    pair->far = pd_socket_new(pair->loop, accept4(listener, NULL, NULL, SOCK_CLOEXEC), NULL,
                              flush_far, pair);
    pd_socket_read_to_end(pair->near);
    return 0;
}

static int free_pair(void **state)
{
    pd_autofree struct pair *pair = *state;
    pd_socket_free(pair->near);
    pd_socket_free(pair->far);
    pd_loop_free(pair->loop);
    return 0;
}

static void turn(struct pair *pair)
{
    pd_socket_flush(pair->near);
    if (pair->far)
        pd_socket_flush(pair->far);
    uv_run(pd_loop_uv(pair->loop), UV_RUN_NOWAIT);
}

#define turn_until(pair, condition)                                                                \
    for (int64_t give_up_ms = pd_monotonic_ms() + 30000; !(condition); turn(pair))                 \
    assert_true(pd_monotonic_ms() < give_up_ms)

static void expect_rest(struct pair *pair)
{
    turn(pair);
    size_t before = pair->wakings;
    turn(pair);
    assert_int_equal(pair->wakings, before);
}

static void a_half_close_comes_after_all_input_and_leaves_the_way_back(void **state)
{
    struct pair *pair = *state;
    pd_buffer_printf(&pair->near->input, "%*s", (int)PD_SOCKET_HIGH_WATER, "");
    pd_buffer_append_text(&pair->far->output, "tail");
    pd_socket_end(pair->far);
    turn_until(pair, pair->wakings > 0);
    expect_rest(pair);
    assert_false(pair->near->closed);

    pd_buffer_done(&pair->near->input);
    turn_until(pair, pair->near->closed);
    expect_rest(pair);
    assert_string_equal(pd_buffer_text(&pair->near->input), "tail");
    assert_false(pair->near->failed);
    pd_buffer_append_text(&pair->near->output, "reply");
    turn_until(pair, pair->far->input.length == 5);
}

static void a_reset_is_a_failure_and_keeps_what_came_before(void **state)
{
    struct pair *pair = *state;
    pd_buffer_append_text(&pair->far->output, "why");
    pd_socket_flush(pair->far);
    pd_socket_abort(pd_take(pair->far));
    turn_until(pair, pair->near->closed);
    assert_string_equal(pd_socket_failure(pair->near), "Connection reset by peer");
    assert_string_equal(pd_buffer_text(&pair->near->input), "why");
}

/* Without certificates, which these tests are not about. */
static void start_tls(pd_socket *socket, void (*take_side)(SSL *))
{
    pd_auto(SSL_CTX) SSL_CTX *context = SSL_CTX_new(TLS_method());
    SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION);
    assert_true(SSL_CTX_set_cipher_list(context, "AECDH-AES128-SHA:@SECLEVEL=0"));
    SSL *ssl = SSL_new(context);
    take_side(ssl);
    pd_socket_start_tls(socket, ssl);
}

static void secure_late(struct pair *pair)
{
    start_tls(pair->far, SSL_set_connect_state);
    turn_until(pair, pair->near->input.length > 0);
    start_tls(pair->near, SSL_set_accept_state);
    pd_buffer_append_text(&pair->far->output, "clear");
    turn_until(pair, pair->near->input.length > 0);
    assert_non_null(pd_socket_tls(pair->near));
    assert_string_equal(pd_buffer_text(&pair->near->input), "clear");
}

static void tls_ends_cleanly_with_a_close_notify(void **state)
{
    struct pair *pair = *state;
    secure_late(pair);
    pd_socket_end(pair->far);
    turn_until(pair, pair->near->closed);
    assert_false(pair->near->truncated || pair->near->failed);
}

static void tls_is_truncated_without_one(void **state)
{
    struct pair *pair = *state;
    secure_late(pair);
    pd_socket_free(pd_take(pair->far));
    turn_until(pair, pair->near->closed);
    assert_true(pair->near->truncated && !pair->near->failed);
}

static void a_failed_handshake_says_why(void **state)
{
    struct pair *pair = *state;
    start_tls(pair->near, SSL_set_connect_state);
    pd_buffer_append_text(&pair->far->output, "HTTP/1.1 400 Bad Request\r\n\r\n");
    turn_until(pair, pair->near->failed);
    assert_null(pd_socket_tls(pair->near));
    assert_contains(pd_socket_failure(pair->near), "version");
}

#define pair_test(test) cmocka_unit_test_setup_teardown(test, connect_pair, free_pair)

int main(void)
{
    const struct CMUnitTest tests[] = {
        pair_test(a_half_close_comes_after_all_input_and_leaves_the_way_back),
        pair_test(a_reset_is_a_failure_and_keeps_what_came_before),
        pair_test(tls_ends_cleanly_with_a_close_notify),
        pair_test(tls_is_truncated_without_one),
        pair_test(a_failed_handshake_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
