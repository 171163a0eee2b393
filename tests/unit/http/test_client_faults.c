/* The client against servers that the tests play in raw bytes. */
#include "tests/unit/http/caller.h"

#define OK "HTTP/1.1 200 OK\r\n"
#define HI OK "Content-Length: 2\r\n\r\nhi"
#define CHUNKED OK "Transfer-Encoding: chunked\r\n\r\n"

/* Frames of HTTP/2, about stream 1. */
#define SETTINGS "\0\0\0\4\0\0\0\0\0"
#define RESET(code) "\0\0\4\3\0\0\0\0\1\0\0\0" code
#define GOAWAY_BEFORE_IT "\0\0\10\7\0\0\0\0\0\0\0\0\0\0\0\0\0"
#define STATUS_200_AND_END "\0\0\1\1\5\0\0\0\1\x88"
#define LENGTH_2_BUT_1_BYTE                                                                        \
    "\0\0\4\1\4\0\0\0\1\x88\x5c\1"                                                                 \
    "2"                                                                                            \
    "\0\0\1\0\1\0\0\0\1x"
#define say_frames(socket, frames) pd_buffer_append(&(socket)->output, frames, sizeof(frames) - 1)

static int scripted_setup(void **state)
{
    caller_setup(state);
    ((struct caller *)*state)->scripted = true;
    return 0;
}

/* Sends a request on a connection of its own, and returns the far end once the head is there. */
static pd_socket *ask_afresh(struct caller *caller, pd_http_request request, const char *body)
{
    free_calls(caller);
    if (caller->client)
        pd_http_client_close_idle(caller->client);
    caller->connection_count = 0;
    start_call(caller, request, body);
    pd_socket *server = far_end(caller, 0);
    bench_until(caller->bench, server->input.length > 0);
    return server;
}

static void the_request_is_written_in_one_plain_way(void **state)
{
    const pd_http_header headers[] = {{"cookie", "a=1"}, {"x-a", "y"}, {"cookie", "b=2"}, {0}};
    pd_socket *server = ask_afresh(*state, (pd_http_request){"POST", .headers = headers}, "hi");
    expect_text(((struct caller *)*state)->bench, server,
                "POST /hello HTTP/1.1\r\nHost: h\r\nX-A: y\r\nCookie: a=1; b=2\r\n"
                "Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n");
    server = ask_afresh(*state, (pd_http_request){"POST"}, NULL);
    assert_contains(pd_buffer_text(&server->input), "\r\nContent-Length: 0\r\n");
}

static void every_framing_is_read_however_it_is_cut(void **state)
{
    static const struct {
        const char *response, *body;
        bool hang_up;
    } cases[] = {
        {HI, "hi"},
        {"HTTP/1.1 999\r\nContent-Length: 2\r\n\r\nhi", "hi"},
        {CHUNKED "1;a=b\r\n \r\n2\r\n\n\r\r\n0\r\nA: b\r\n\r\n", " \n\r"},
        {"HTTP/1.0 200 OK\r\n\r\nto the end", "to the end", true},
        {"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 102 \r\nA: b\r\n\r\n" HI, "hi"},
        {"HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n", ""},
        {"HTTP/1.1 204 No Content\r\n\r\n", ""},
    };
    struct caller *caller = *state;
    for (size_t i = 0; i < 2 * PD_COUNT(cases); i++) {
        pd_socket *server = ask_afresh(caller, (pd_http_request){0}, NULL);
        for (const char *at = cases[i / 2].response; *at; at++) {
            pd_buffer_append(&server->output, at, 1);
            if (i % 2)
                bench_turn(caller->bench);
        }
        say(server, "", cases[i / 2].hang_up);
        assert_string_equal(expect_body(caller, caller->calls[0]), cases[i / 2].body);
    }
}

static void ambiguous_responses_are_refused(void **state)
{
    static const char *const cases[] = {
        OK "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        OK "Transfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n0\r\n\r\n",
        OK "Content-Length: 2\r\nContent-Length: 2\r\n\r\nhi",
        OK "Content-Length: 2, 2\r\n\r\nhi",
        OK "Content-Length: +2\r\n\r\nhi",
        OK "Content-Length : 2\r\n\r\nhi",
        OK "Transfer-Encoding: gzip\r\n\r\n",
        OK "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        "HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        OK "A: b\r\n c\r\nContent-Length: 0\r\n\r\n",
        OK "A: b\nContent-Length: 0\r\n\r\n",
        OK "A: b\rContent-Length: 0\r\n\r\n",
        OK "Content-Length: 0\r\n\n",
        CHUNKED "2\nhi\r\n0\r\n\r\n",
        CHUNKED "2\r\nhi\n0\r\n\r\n",
        CHUNKED "2;a=\"\n\"\r\nhi\r\n0\r\n\r\n",
        "HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n",
        "HTTP/1.1 099 Odd\r\n\r\n",
        "SSH-2.0-OpenSSH\r\n",
    };
    struct caller *caller = *state;
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_socket *server = ask_afresh(caller, (pd_http_request){0}, NULL);
        say(server, cases[i], false);
        assert_contains(expect_failure(caller, caller->calls[0]), "malformed");
        expect_close(caller->bench, server);
    }
}

static void endless_heads_are_refused(void **state)
{
    static const char *const cases[][2] = {
        {OK, "A: b\r\n"}, {OK "A: ", "b"},          {OK "A:", " "},
        {"", "\r\n"},     {CHUNKED "1;", "extend"}, {"", "HTTP/1.1 102 \r\n\r\n"},
    };
    struct caller *caller = *state;
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_socket *server = ask_afresh(caller, (pd_http_request){0}, NULL);
        say(server, cases[i][0], false);
        while (server->output.length < 3 * PD_HTTP_MAX_RESPONSE_HEAD_SIZE)
            say(server, cases[i][1], false);
        assert_contains(expect_failure(caller, caller->calls[0]), "the server's response");
    }
}

static void a_response_that_is_cut_short_fails(void **state)
{
    static const char *const cases[] = {OK "Content-Length: 3\r\n\r\nhi", CHUNKED "2\r\nhi\r\n",
                                        OK};
    struct caller *caller = *state;
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        say(ask_afresh(caller, (pd_http_request){0}, NULL), cases[i], true);
        assert_contains(expect_failure(caller, caller->calls[0]), "connection to the server ended");
    }
}

static void a_doubtful_connection_is_not_used_again(void **state)
{
    static const struct {
        pd_http_request request;
        const char *body, *response;
    } cases[] = {
        {{0}, NULL, HI HI},
        {{0}, NULL, OK "Connection: close\r\nContent-Length: 2\r\n\r\nhi"},
        {{"GET"}, "GET /hidden HTTP/1.1\r\n\r\n", HI},
        {{"PUT", .has_body = true}, NULL, HI},
    };
    struct caller *caller = *state;
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_socket *server = ask_afresh(caller, cases[i].request, cases[i].body);
        say(server, cases[i].response, false);
        assert_string_equal(expect_body(caller, caller->calls[0]), "hi");
        expect_close(caller->bench, server);
    }
}

/* Has a connection that was used before close on this request. */
static pd_http_call *lose_to_a_close(struct caller *caller, const char *method, const char *body,
                                     const char *last_words)
{
    pd_socket *server = ask_afresh(caller, (pd_http_request){0}, NULL);
    say(server, HI, false);
    expect_body(caller, caller->calls[0]);
    pd_http_call *call = start_call(caller, (pd_http_request){method}, body);
    for (size_t size = 0; size <= strlen(body) || !pd_socket_is_flushed(server);) {
        pd_buffer_done(&server->input);
        bench_turn(caller->bench);
        size += server->input.length;
    }
    say(server, last_words, true);
    return call;
}

static void only_what_is_safe_is_sent_again(void **state)
{
    struct caller *caller = *state;
    pd_http_call *call = lose_to_a_close(caller, "PUT", "again", "");
    expect_text(caller->bench, far_end(caller, 1), "\r\n\r\n5\r\nagain\r\n0\r\n\r\n");
    say(far_end(caller, 1), HI, false);
    assert_string_equal(expect_body(caller, call), "hi");

    static char large[PD_HTTP_MAX_REPLAY + 2];
    memset(large, 'x', sizeof large - 1);
    const char *const unsafe[][3] = {{"POST", "a", ""}, {"PUT", "a", "HTTP"}, {"PUT", large, ""}};
    for (size_t i = 0; i < PD_COUNT(unsafe); i++) {
        call = lose_to_a_close(caller, unsafe[i][0], unsafe[i][1], unsafe[i][2]);
        assert_contains(expect_failure(caller, call), "before it answered");
        assert_int_equal(caller->connection_count, 1);
    }
}

static void an_idle_connection_goes_when_either_side_tires_of_it(void **state)
{
    struct caller *caller = *state;
    caller->options.idle_timeout_ms = 1;
    pd_socket *server = ask_afresh(caller, (pd_http_request){0}, NULL);
    say(server, HI, false);
    expect_close(caller->bench, server);
    pd_http_call *call = start_call(caller, (pd_http_request){"POST"}, "a");
    say(far_end(caller, 1), HI, true);
    assert_string_equal(expect_body(caller, call), "hi");
    expect_close(caller->bench, far_end(caller, 1));
}

static void http2_sends_again_what_the_server_has_not_seen(void **state)
{
    struct caller *caller = *state;
    caller->options.http2 = true;
    say_frames(ask_afresh(caller, (pd_http_request){"POST"}, "a"), SETTINGS GOAWAY_BEFORE_IT);
    pd_socket *second = far_end(caller, 1);
    bench_until(caller->bench, second->input.length > 0);
    say_frames(second, SETTINGS STATUS_200_AND_END);
    expect_body(caller, caller->calls[0]);

    pd_socket *first = ask_afresh(caller, (pd_http_request){"POST"}, "a");
    say_frames(first, SETTINGS RESET("\15"));
    expect_text(caller->bench, far_end(caller, 1), "POST /hello HTTP/1.1");
}

static void a_request_for_once_is_not_sent_again_whatever_the_server_says(void **state)
{
    struct caller *caller = *state;
    caller->options.http2 = true;
    pd_socket *server = ask_afresh(caller, (pd_http_request){"PUT", .once = true}, "a");
    say_frames(server, SETTINGS GOAWAY_BEFORE_IT);
    expect_failure(caller, caller->calls[0]);
    assert_int_equal(caller->connection_count, 1);
}

static void http2_faults_are_named(void **state)
{
    struct caller *caller = *state;
    caller->options.http2 = true;
    pd_socket *server = ask_afresh(caller, (pd_http_request){0}, NULL);
    say_frames(server, SETTINGS RESET("\13"));
    assert_contains(expect_failure(caller, caller->calls[0]), "ENHANCE_YOUR_CALM");

    server = ask_afresh(caller, (pd_http_request){0}, NULL);
    say_frames(server, SETTINGS LENGTH_2_BUT_1_BYTE);
    assert_contains(expect_failure(caller, caller->calls[0]), "PROTOCOL_ERROR");

    say(ask_afresh(caller, (pd_http_request){0}, NULL), "HTTP/1.1 400 Bad\r\n\r\n", true);
    assert_contains(expect_failure(caller, caller->calls[0]), "before it answered");
}

static void damaged_responses_end_their_call(void **state)
{
    struct caller *caller = *state;
    uint64_t seed = 11;
    size_t failures = 0;
    for (int round = 0; round < 300; round++) {
        char text[] = "HTTP/1.1 103 \r\nA: b\r\n\r\n" CHUNKED "3;a\r\none\r\n0\r\nA: b\r\n\r\n";
        for (int i = 0; i < 2; i++)
            text[next_random(&seed) % (sizeof text - 1)] = "\r\n :;0%\x80"[next_random(&seed) % 8];
        pd_socket *server = ask_afresh(caller, (pd_http_request){0}, NULL);
        say(server, text, true);
        bench_until(caller->bench, pd_stream_status(caller->calls[0]->body));
        failures += pd_stream_status(caller->calls[0]->body)->code != PD_OK;
        bench_disconnect(caller->bench, server);
    }
    assert_in_range(failures, 200, 299);
}

#define scripted_test(test) cmocka_unit_test_setup_teardown(test, scripted_setup, caller_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        scripted_test(the_request_is_written_in_one_plain_way),
        scripted_test(every_framing_is_read_however_it_is_cut),
        scripted_test(ambiguous_responses_are_refused),
        scripted_test(endless_heads_are_refused),
        scripted_test(a_response_that_is_cut_short_fails),
        scripted_test(a_doubtful_connection_is_not_used_again),
        scripted_test(only_what_is_safe_is_sent_again),
        scripted_test(an_idle_connection_goes_when_either_side_tires_of_it),
        scripted_test(http2_sends_again_what_the_server_has_not_seen),
        scripted_test(a_request_for_once_is_not_sent_again_whatever_the_server_says),
        scripted_test(http2_faults_are_named),
        scripted_test(damaged_responses_end_their_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
