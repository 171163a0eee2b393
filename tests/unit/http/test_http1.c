#include "common/base/text.h"
#include "tests/unit/http/client1.h"

#define CHUNKED(path) "POST " path " HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n"

enum { TURNS_TO_SETTLE = 600 };
/* Far more than the kernel's buffers hold. */
#define FLOOD (32 * PD_MIB)

static void the_head_reaches_the_handler_however_it_is_cut(void **state)
{
    pd_socket *client = send_request(*state, "");
    for (const char *at = "PUT /describe?a=%20 HTTP/1.1\r\nHOST: h:1\r\nX-Empty:\r\n"
                          "X-Note:  a b \r\n\r\n";
         *at; at++) {
        pd_buffer_append(&client->output, at, 1);
        bench_turn(*state);
    }
    expect_text(*state, client, "\r\n\r\nPUT|h:1|a=%20|a b|127.0.0.1|clear");
}

static void pipelined_requests_are_answered_in_order(void **state)
{
    pd_socket *client =
        send_request(*state, GET("/hello") "HEAD /hello HTTP/1.1\r\n\r\n"
                                           "GET http://other/describe HTTP/1.1\r\n\r\n"
                                           "GET /refuse HTTP/1.1\r\nConnection: close\r\n\r\n");
    expect_text(*state, client, "content-length: 5\r\n\r\nhello");
    expect_text(*state, client, "content-length: 5\r\n\r\nHTTP/1.1 200");
    expect_text(*state, client, "GET|other|");
    expect_text(*state, client, "connection: close");
    assert_contains(expect_close(*state, client), "refused");
}

static void bodies_stream_both_ways_with_trailers(void **state)
{
    pd_socket *client = send_request(*state, CHUNKED("/echo") "3\r\none\r\n");
    expect_text(*state, client, "\r\n\r\n3\r\none\r\n");
    pd_buffer_append_text(&client->output, "2;x=y\r\nto\r\n0\r\nHost: no\r\n\r\n" GET("/describe"));
    expect_text(*state, client, "2\r\nto\r\n0\r\nx-end: yes\r\n\r\n");
    expect_text(*state, client, "GET|h|");
}

static void an_old_client_gets_no_chunks(void **state)
{
    pd_socket *client = send_request(*state, "POST /echo HTTP/1.0\r\nContent-Length: 2\r\n\r\nhi");
    expect_text(*state, client, "\r\n\r\n");
    assert_string_equal(expect_close(*state, client), "hi");
}

static void an_offer_to_upgrade_is_passed_over(void **state)
{
    pd_socket *client =
        send_request(*state, "POST /collect HTTP/1.1\r\nConnection: Upgrade\r\n"
                             "Upgrade: h2c\r\nContent-Length: 2\r\n\r\nhi" GET("/hello"));
    expect_text(*state, client, "got 2");
    expect_text(*state, client, "hello");
}

static void continue_is_sent_only_if_the_body_is_wanted(void **state)
{
#define EXPECTING(path) "PUT " path " HTTP/1.1\r\nExpect: 100-Continue\r\nContent-Length: 2\r\n\r\n"
    pd_socket *client = send_request(*state, EXPECTING("/collect"));
    expect_text(*state, client, "HTTP/1.1 100 Continue\r\n\r\n");
    pd_buffer_append_text(&client->output, "hi" EXPECTING("/refuse"));
    expect_text(*state, client, "got 2");
    assert_non_null(pd_text_after(expect_close(*state, client), "HTTP/1.1 401"));
}

static void an_early_response_survives_the_rest_of_the_upload(void **state)
{
    static const char *const connections[] = {"keep-alive", "close"};
    for (size_t i = 0; i < PD_COUNT(connections); i++) {
        pd_socket *client = send_request(*state, "");
        pd_buffer_printf(&client->output,
                         "PUT /refuse HTTP/1.1\r\nConnection: %s\r\nContent-Length: %zu\r\n\r\n",
                         connections[i], FLOOD);
        queue_filler(client, FLOOD);
        bench_until(*state, pd_socket_is_flushed(client));
        expect_text(*state, client, "refused");
        if (i == 0) {
            pd_buffer_append_text(&client->output, GET("/hello"));
            expect_text(*state, client, "hello");
        }
    }
}

static void a_handler_that_does_not_read_holds_the_client_up(void **state)
{
    pd_socket *client = send_request(*state, "");
    pd_buffer_printf(&client->output, "PUT /hold HTTP/1.1\r\nContent-Length: %zu\r\n\r\n", FLOOD);
    queue_filler(client, FLOOD);
    pd_http_exchange *exchange = bench_held(*state, 0);
    assert_int_equal(exchange->content_length, FLOOD);
    for (int i = 0; i < TURNS_TO_SETTLE; i++)
        bench_turn(*state);
    assert_false(pd_socket_is_flushed(client));
    size_t total = drain(exchange->body);
    assert_in_range(total, 1, PD_MIB / 2);
    bench_until(*state, (total += drain(exchange->body)) == FLOOD);
}

static void a_client_that_does_not_read_holds_the_handler_up(void **state)
{
    struct bench *bench = *state;
    pd_socket *client = send_request(bench, GET("/hold"));
    pd_http_exchange *exchange = bench_held(bench, 0);
    pd_http_respond(exchange, 200, FLOOD);
    expect_text(bench, client, "\r\n\r\n");
    size_t sent = 0;
    for (size_t i = 0; i < FLOOD / PD_CHUNK_SIZE; i++, bench_turn(bench))
        sent += send_chunk(exchange->body);
    assert_in_range(sent, 1, FLOOD / 2);

    for (size_t received = 0; received < FLOOD; bench_turn(bench)) {
        received += client->input.length;
        pd_buffer_done(&client->input);
        sent += sent < FLOOD ? send_chunk(exchange->body) : 0;
    }
}

static void a_disconnect_is_seen_even_while_input_waits(void **state)
{
    static const size_t pipelined[] = {0, PD_SOCKET_HIGH_WATER + 1000};
    for (size_t i = 0; i < PD_COUNT(pipelined); i++) {
        pd_socket *client = send_request(*state, GET("/hold"));
        queue_filler(client, pipelined[i]);
        pd_http_exchange *exchange = bench_held(*state, i);
        bench_until(*state, pd_socket_is_flushed(client));
        bench_disconnect(*state, client);
        bench_until(*state, pd_stream_status(exchange->body));
    }
}

static void a_header_value_cannot_inject(void **state)
{
    struct bench *bench = *state;
    pd_socket *client = send_request(bench, GET("/hold"));
    pd_http_add_header(bench_held(bench, 0), "x-name", "\ta\r\nset-cookie: b\r\n\r\n");
    pd_http_reply(pd_take(bench->held[0]), 204, NULL, "dropped", 7);
    expect_text(bench, client, "\r\nx-name: a  set-cookie: b\r\ndate: ");
    expect_text(bench, client, " GMT\r\n\r\n");
    assert_int_equal(client->input.length, 0);
}

static void a_broken_response_cannot_pass_for_whole(void **state)
{
    static const struct {
        int64_t length;
        void (*end)(pd_http_exchange *exchange);
        const char *body;
    } cases[] = {
        {-1, pd_http_abort, "2\r\nhi\r\n"},
        {3, pd_http_finish, "hi"},
        {1, pd_http_finish, ""},
    };
    struct bench *bench = *state;
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_socket *client = send_request(bench, GET("/hold"));
        pd_buffer data = {0};
        pd_buffer_append_text(&data, "hi");
        pd_http_respond(bench_held(bench, i), 200, cases[i].length);
        pd_stream_send_bytes(bench->held[i]->body, &data);
        cases[i].end(pd_take(bench->held[i]));
        expect_text(bench, client, "\r\n\r\n");
        assert_string_equal(expect_close(bench, client), cases[i].body);
    }
}

static void malformed_requests_are_refused(void **state)
{
    static const struct {
        const char *request, *status;
    } cases[] = {
        {"garbage\r\n\r\n", "400"},
        {"GET /hello HTTP/1.1\r\nBad Name: x\r\n\r\n", "400"},
        {"GET /hello HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n", "400"},
        {"OPTIONS * HTTP/1.1\r\n\r\n", "400"},
        {"CONNECT example:443 HTTP/1.1\r\n\r\n", "400"},
        {"GET /hello HTTP/2.0\r\n\r\n", "505"},
        {"PUT /collect HTTP/1.1\r\nContent-Length: -1\r\n\r\n", "400"},
        {"PUT /collect HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nxx", "400"},
        {"PUT /collect HTTP/1.1\r\nContent-Length: 5\r\nTransfer-Encoding: "
         "chunked\r\n\r\n0\r\n\r\n",
         "400"},
        {"PUT /collect HTTP/1.1\r\nTransfer-Encoding: gzip, chunked\r\n\r\n", "501"},
        {"PUT /collect HTTP/1.1\r\nTransfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n", "400"},
        {"PUT /collect HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 1\r\n\r\nx", "400"},
        {"PUT /collect HTTP/1.1\r\nContent-Length: 1 1\r\n\r\nx", "400"},
        {"PUT /collect HTTP/1.1\r\nContent-Length : 1\r\n\r\nx", "400"},
        {"PUT /collect HTTP/1.1\r\nTransfer-Encoding : chunked\r\n\r\n0\r\n\r\n", "400"},
        {"PUT /collect HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", "400"},
        {"GET /hello HTTP/1.1\r\nA: b\r\n\tc\r\n\r\n", "400"},
        {"GET /hello HTTP/1.1\r\nA:\r\n b\r\n\r\n", "400"},
        {"GET /hello HTTP/1.1\nHost: h\r\n\r\n", "400"},
        {"GET /hello HTTP/1.1\r\nA: b\rHost: h\r\n\r\n", "400"},
        {"GET /hello HTTP/1.1\r\nHost: h\r\n\n", "400"},
        {"GET /hello HTTP/1.1\r\nHost: h\r\n\rx", "400"},
        {"GET /hello HTTP/1.1\r\n: h\r\n\r\n", "400"},
        {"GET /hello HTTP/1.1\r\n:path: /refuse\r\n\r\n", "400"},
        {GET("http://other/hello"), "400"},
        {CHUNKED("/collect") "1\nx\r\n0\r\n\r\n", "400"},
        {CHUNKED("/collect") "1\r\nx\r\n0\r\nA : b\r\n\r\n", "400"},
        {CHUNKED("/collect") "zz\r\n", "400"},
        {CHUNKED("/collect") "1\r\nxx\r\n0\r\n\r\n", "400"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_socket *client = send_request(*state, cases[i].request);
        expect_text(*state, client, "HTTP/1.1 ");
        if (!pd_text_after(pd_buffer_text(&client->input), cases[i].status))
            fail_msg("%s got %s", cases[i].request, pd_buffer_text(&client->input));
        assert_contains(expect_close(*state, client), "connection: close");
    }
}

static void oversized_heads_are_refused(void **state)
{
    static const char *const starts[] = {"GET /", "GET / HTTP/1.1\r\n", "GET / HTTP/1.1\r\nA: "};
    for (size_t i = 0; i < PD_COUNT(starts); i++) {
        pd_socket *client = send_request(*state, starts[i]);
        queue_filler(client, PD_HTTP_MAX_HEAD_SIZE + 1);
        assert_contains(expect_close(*state, client), "HTTP/1.1 431");
    }
    for (int count = PD_HTTP_MAX_HEADERS; count <= PD_HTTP_MAX_HEADERS + 1; count++) {
        pd_socket *client = send_request(*state, "GET /hello HTTP/1.1\r\n");
        for (int i = 0; i < count; i++)
            pd_buffer_append_text(&client->output, "A: b\r\n");
        pd_buffer_append_text(&client->output, "\r\n");
        expect_text(*state, client, count > PD_HTTP_MAX_HEADERS ? "HTTP/1.1 431" : "hello");
    }
}

static void damaged_requests_harm_only_their_connection(void **state)
{
    uint64_t seed = 7;
    for (int round = 0; round < 300; round++) {
        char text[] = CHUNKED("/echo") "3\r\none\r\n0\r\nA: b\r\n\r\n" GET("/describe?a");
        for (int i = 0; i < 2; i++)
            text[next_random(&seed) % sizeof text] = "\r\n :;0%\x80"[next_random(&seed) % 8];
        struct bench *bench = *state;
        pd_socket *client = send_request(bench, "");
        pd_buffer_append(&client->output, text, sizeof text - 1);
        pd_socket_end(client);
        expect_close(bench, client);
        bench_disconnect(bench, client);
        while (bench->held_count > 0)
            pd_http_abort(bench->held[--bench->held_count]);
    }
    expect_text(*state, send_request(*state, GET("/hello")), "hello");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        bench_test(the_head_reaches_the_handler_however_it_is_cut),
        bench_test(pipelined_requests_are_answered_in_order),
        bench_test(bodies_stream_both_ways_with_trailers),
        bench_test(an_old_client_gets_no_chunks),
        bench_test(an_offer_to_upgrade_is_passed_over),
        bench_test(continue_is_sent_only_if_the_body_is_wanted),
        bench_test(an_early_response_survives_the_rest_of_the_upload),
        bench_test(a_handler_that_does_not_read_holds_the_client_up),
        bench_test(a_client_that_does_not_read_holds_the_handler_up),
        bench_test(a_disconnect_is_seen_even_while_input_waits),
        bench_test(a_header_value_cannot_inject),
        bench_test(a_broken_response_cannot_pass_for_whole),
        bench_test(malformed_requests_are_refused),
        bench_test(oversized_heads_are_refused),
        bench_test(damaged_requests_harm_only_their_connection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
