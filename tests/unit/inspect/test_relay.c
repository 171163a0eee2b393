/* What is allowed arrives as it was sent, in any mix of HTTP's versions. */
#include "common/base/text.h"
#include "tests/unit/inspect/stage.h"

#define FLOOD (48 * PD_MIB)
#define WEBSOCKET                                                                                  \
    "GET /ws HTTP/1.1\r\nHost: a.test\r\nConnection: keep-alive, Upgrade\r\n"                      \
    "Upgrade: WebSocket\r\nSec-WebSocket-Version: 13\r\n\r\n"

static void a_request_and_its_response_pass(void **state)
{
    stage *s = *state;
    const pd_http_header headers[] = {{"x-odd!", "a, b"},
                                      {"proxy-authorization", "x"},
                                      {"x-original-url", "/admin"},
                                      {"x_forwarded.host", "b.test"},
                                      {0}};
    pd_http_call *made =
        call(s, (pd_http_request){"PUT", .target = "/a%2Fb?q=1", .headers = headers,
                                  .content_length = 4, .has_body = true});
    send_text(made->body, "ping");
    pd_stream_end(made->body);
    pd_http_exchange *exchange = arrival(s);
    assert_int_equal(exchange->http2, s->secure ? !s->server_http1_only : s->guest_http2);
    assert_string_equal(exchange->method, "PUT");
    assert_string_equal(exchange->path, "/a%2Fb");
    assert_string_equal(exchange->query, "q=1");
    assert_string_equal(pd_http_header_value(exchange, "x-odd!"), "a, b");
    for (const pd_http_header *dropped = headers + 1; dropped->name; dropped++)
        assert_null(pd_http_header_value(exchange, dropped->name));
    assert_int_equal(exchange->content_length, 4);
    assert_string_equal(read_all(s, exchange->body), "ping");

    pd_http_add_header(exchange, "alt-svc", "h3=\":443\"");
    pd_http_add_header(exchange, "date", "then");
    answer(s, exchange, "pong");
    expect_response(s, made, 200, "pong");
    assert_int_equal(made->content_length, 4);
    assert_null(pd_http_find(made->headers, "alt-svc"));
    assert_string_equal(pd_http_find(made->headers, "date"), "then");

    const log_entry *entry = logged(s);
    assert_int_equal(entry->verdict, ALLOWED);
    assert_string_equal(entry->rule, "both");
    assert_string_equal(entry->address, "127.0.0.1");
    assert_string_equal(entry->method, "PUT");
    assert_int_equal(entry->status, 200);
    assert_in_range(entry->sent_bytes, 20, 200);
    assert_in_range(entry->received_bytes, 20, 200);
}

/* As gRPC's two-way calls and event streams need: nothing waits for more to come. */
static void each_piece_passes_at_once_and_trailers_follow(void **state)
{
    stage *s = *state;
    pd_http_call *made = call(s, (pd_http_request){.has_body = true, .takes_trailers = true});
    pd_http_exchange *exchange = arrival(s);
    assert_string_equal(pd_http_header_value(exchange, "te"), "trailers");
    pd_http_respond(exchange, 200, -1);
    until(s, made->status == 200);
    for (int i = 0; i < 3; i++) {
        send_text(made->body, "question");
        expect_text(s, exchange->body, "question");
        send_text(exchange->body, "data: 1\n\n");
        expect_text(s, made->body, "data: 1\n\n");
    }
    pd_http_call_add_trailer(made, "x-sum", "3");
    pd_stream_end(made->body);
    read_all(s, exchange->body);
    assert_string_equal(pd_http_find(exchange->trailers, "x-sum"), "3");
    pd_http_add_trailer(exchange, "grpc-status", "0");
    release(s, exchange, pd_http_finish);
    expect_response(s, made, 200, "");
    assert_string_equal(pd_http_find(made->trailers, "grpc-status"), "0");
}

static void trailers_change_nothing_that_was_judged(void **state)
{
    stage *s = *state;
    const pd_http_header headers[] = {{"x-team", "ours"}, {0}};
    pd_http_call *made = call(s, (pd_http_request){.headers = headers, .has_body = true});
    pd_http_exchange *exchange = arrival(s);
    pd_http_call_add_trailer(made, "x-http-method-override", "DELETE");
    pd_http_call_add_trailer(made, "x-sum", "0");
    pd_http_call_add_trailer(made, "x_team", "theirs");
    pd_stream_end(made->body);
    read_all(s, exchange->body);
    assert_string_equal(exchange->trailers[0].name, "x-sum");
    assert_null(exchange->trailers[1].name);
    answer(s, exchange, "done");
    expect_response(s, made, 200, "done");
}

static size_t send_chunk(pd_stream *stream)
{
    if (!pd_stream_writable(stream))
        return 0;
    pd_buffer chunk = {0};
    memset(pd_buffer_reserve(&chunk, PD_CHUNK_SIZE), 'x', PD_CHUNK_SIZE);
    pd_buffer_commit(&chunk, PD_CHUNK_SIZE);
    pd_stream_send_bytes(stream, &chunk);
    return PD_CHUNK_SIZE;
}

static void expect_back_pressure(stage *s, pd_stream *from, pd_stream *to)
{
    size_t sent = 0;
    for (size_t i = 0; i < FLOOD / PD_CHUNK_SIZE; i++, turn(s))
        sent += send_chunk(from);
    /* Most of it is in the kernel's buffers. */
    assert_in_range(sent, 1, FLOOD / 3);
    pd_autobuffer pd_buffer piece = {0};
    for (; sent > 0; turn(s))
        while (pd_stream_receive_bytes(to, &piece) == PD_STREAM_MESSAGE)
            sent -= piece.length;
}

static void a_side_that_does_not_read_holds_the_other_up(void **state)
{
    stage *s = *state;
    pd_http_call *made = call(s, (pd_http_request){.has_body = true});
    pd_http_exchange *exchange = arrival(s);
    expect_back_pressure(s, made->body, exchange->body);
    pd_http_respond(exchange, 200, -1);
    expect_back_pressure(s, exchange->body, made->body);
}

static void a_break_on_one_side_reaches_the_other(void **state)
{
    stage *s = *state;
    pd_http_call *made = call(s, (pd_http_request){.has_body = true});
    send_text(made->body, "half");
    pd_http_exchange *exchange = arrival(s);
    expect_text(s, exchange->body, "half");
    cancel_calls(s);
    read_all(s, exchange->body);
    assert_non_null(pd_stream_status(exchange->body));
    assert_contains(logged(s)->detail, "ended before the answer");

    made = call(s, (pd_http_request){0});
    pd_http_respond(exchange = arrival(s), 200, -1);
    send_text(exchange->body, "half");
    expect_text(s, made->body, "half");
    release(s, exchange, pd_http_abort);
    read_all(s, made->body);
    assert_int_not_equal(pd_stream_status(made->body)->code, PD_OK);
    assert_int_equal(logged(s)->verdict, FAILED);

    made = call(s, (pd_http_request){"POST"});
    release(s, arrival(s), pd_http_abort);
    expect_response(s, made, 502, "Paddock could not");
}

static void requests_at_once_do_not_wait_for_each_other(void **state)
{
    stage *s = *state;
    pd_http_call *calls[4];
    pd_http_exchange *exchanges[PD_COUNT(calls)];
    for (size_t i = 0; i < PD_COUNT(calls); i++)
        calls[i] = call(s, (pd_http_request){.target = pd_arena_format(&s->arena, "/%zu", i)});
    for (size_t i = 0; i < PD_COUNT(calls); i++)
        exchanges[i] = arrival(s);
    for (size_t i = PD_COUNT(calls); i-- > 0;)
        answer(s, exchanges[i], exchanges[i]->path);
    for (size_t i = 0; i < PD_COUNT(calls); i++)
        expect_response(s, calls[i], 200, pd_arena_format(&s->arena, "/%zu", i));
}

static void a_head_that_ends_its_stream_stays_one(void **state)
{
    static const char request[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"
                                  "\0\0\13\1\5\0\0\0\1\x83\x87\x84\1\6a.test";
    static const char whole_head_of_stream_1[] = "\1\5\0\0\0\1\x88";
    stage *s = *state;
    pd_socket *guest = send_raw(s, "");
    pd_buffer_append(&guest->output, request, sizeof request - 1);
    pd_http_exchange *exchange = arrival(s);
    pd_http_add_header(exchange, "grpc-status", "5");
    pd_http_respond(exchange, 200, -1);
    release(s, exchange, pd_http_finish);
    until(s, memmem(pd_buffer_text(&guest->input), guest->input.length, whole_head_of_stream_1,
                    sizeof whole_head_of_stream_1 - 1));
}

static void a_websocket_carries_frames_until_its_last(void **state)
{
    stage *s = *state;
    pd_socket *guest = send_raw(s, WEBSOCKET);
    pd_http_exchange *exchange = arrival(s);
    assert_string_equal(exchange->upgrade, "websocket");
    pd_http_add_header(exchange, "sec-websocket-accept", "key");
    pd_http_switch(exchange, "websocket");
    send_text(exchange->body, "\x81\x02hi\x81\x18" TOKEN);
    expect_raw(s, guest, "HTTP/1.1 101 Switching Protocols\r\nsec-websocket-accept: key\r\n");
    expect_raw(s, guest, "\r\n\r\n\x81\x02hi\x81\x18****");

    pd_buffer_append_text(&guest->output, "\x88\x80mask");
    pd_socket_flush(guest);
    pd_socket_free(pd_take(s->guests[0].raw));
    assert_string_equal(read_all(s, exchange->body), "\x88\x80mask");
    release(s, exchange, pd_http_finish);
    assert_int_equal(logged(s)->status, 101);
    until(s, !s->guests[0].inspected);
}

static void nothing_passes_unjudged_behind_a_refused_upgrade(void **state)
{
    stage *s = *state;
    pd_socket *guest = send_raw(s, WEBSOCKET "GET /hidden HTTP/1.1\r\nHost: b.test\r\n\r\n");
    answer(s, arrival(s), "no socket here");
    expect_raw(s, guest, "no socket hereHTTP/1.1 403");
    assert_int_equal(s->held_count, 1);
}

static void other_upgrades_and_hop_by_hop_headers_are_dropped(void **state)
{
    stage *s = *state;
    s->secure = false;
    send_raw(s,
             "GET / HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade, HTTP2-Settings, X-Hop\r\n"
             "Upgrade: h2c\r\nHTTP2-Settings: AA\r\nX-Hop: 1\r\nKeep-Alive: 5\r\nX-End: 1\r\n\r\n");
    const pd_http_exchange *exchange = arrival(s);
    static const char *const dropped[] = {"upgrade", "connection", "http2-settings", "x-hop",
                                          "keep-alive"};
    for (size_t i = 0; i < PD_COUNT(dropped); i++)
        assert_null(pd_http_header_value(exchange, dropped[i]));
    assert_non_null(pd_http_header_value(exchange, "x-end"));
}

static void a_guest_that_waits_to_continue_is_told_to(void **state)
{
#define EXPECTING                                                                                  \
    "PUT / HTTP/1.1\r\nHost: a.test\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"
    stage *s = *state;
    pd_socket *guest = send_raw(s, EXPECTING);
    pd_http_exchange *exchange = arrival(s);
    assert_true(pd_http_expects_continue(exchange));
    pd_http_inform(exchange, 103, (pd_http_header[]){{"link", TOKEN}, {0}});
    expect_raw(s, guest, "HTTP/1.1 103 \r\nlink: ****");
    expect_raw(s, guest, "HTTP/1.1 100 Continue");

    s->host = "b.test";
    guest = send_raw(s, EXPECTING);
    until(s, guest->closed);
    assert_non_null(pd_text_after(pd_buffer_text(&guest->input), "HTTP/1.1 403"));
}

static void a_guest_that_has_stopped_sending_is_still_answered(void **state)
{
    stage *s = *state;
    pd_socket *guest = send_raw(s, "GET / HTTP/1.0\r\n\r\n");
    pd_socket_end(guest);
    answer(s, arrival(s), "still here");
    expect_raw(s, guest, "still here");
    until(s, !s->guests[0].inspected);
}

#define MIX(name, is_secure, from_http2, to_http1)                                                 \
    static int name(void **state)                                                                  \
    {                                                                                              \
        stage_setup(state);                                                                        \
        stage *s = *state;                                                                         \
        s->secure = is_secure;                                                                     \
        s->guest_http2 = from_http2;                                                               \
        s->server_http1_only = to_http1;                                                           \
        s->host = (is_secure) ? "a.test" : "c.test"; /* with a loan, and without */                \
        return 0;                                                                                  \
    }
MIX(http1_to_http1, true, false, true)
MIX(http1_to_http2, true, false, false)
MIX(http2_to_http1, true, true, true)
MIX(http2_to_http2, true, true, false)
MIX(clear_http1, false, false, false)
MIX(clear_http2, false, true, false)

#define in_mix(test, mix)                                                                          \
    {                                                                                              \
#test ": " #mix, test, mix, stage_teardown, NULL                                           \
    }
#define in_every_mix(test)                                                                         \
    in_mix(test, http1_to_http1), in_mix(test, http1_to_http2), in_mix(test, http2_to_http1),      \
        in_mix(test, http2_to_http2), in_mix(test, clear_http1), in_mix(test, clear_http2)

int main(void)
{
    const struct CMUnitTest tests[] = {
        in_every_mix(a_request_and_its_response_pass),
        in_every_mix(each_piece_passes_at_once_and_trailers_follow),
        in_every_mix(trailers_change_nothing_that_was_judged),
        in_mix(a_side_that_does_not_read_holds_the_other_up, http1_to_http1),
        in_mix(a_side_that_does_not_read_holds_the_other_up, clear_http2),
        in_every_mix(a_break_on_one_side_reaches_the_other),
        in_every_mix(requests_at_once_do_not_wait_for_each_other),
        stage_test(a_head_that_ends_its_stream_stays_one),
        stage_test(a_websocket_carries_frames_until_its_last),
        stage_test(nothing_passes_unjudged_behind_a_refused_upgrade),
        stage_test(other_upgrades_and_hop_by_hop_headers_are_dropped),
        stage_test(a_guest_that_waits_to_continue_is_told_to),
        stage_test(a_guest_that_has_stopped_sending_is_still_answered),
    };
    return stage_isolate() ? cmocka_run_group_tests(tests, NULL, NULL) : 0;
}
