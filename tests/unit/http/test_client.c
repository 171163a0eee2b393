/* The client against our own server. Most tests run over both versions of HTTP. */
#include "tests/unit/http/caller.h"

#define FLOOD (16 * PD_MIB)

static pd_http_call *get(struct caller *caller, const char *target)
{
    return start_call(caller, (pd_http_request){.target = target}, NULL);
}

static void requests_share_a_connection(void **state)
{
    struct caller *caller = *state;
    const pd_http_header note[] = {{"x-note", "a b"}, {0}};
    pd_http_call *call = start_call(
        caller, (pd_http_request){.method = "PUT", .target = "/describe?q=1", .headers = note},
        NULL);
    assert_string_equal(expect_body(caller, call), "PUT|h|q=1|a b||clear");
    assert_string_equal(pd_http_find(call->headers, "content-type"), "text/plain");

    call = start_call(caller, (pd_http_request){.method = "HEAD"}, NULL);
    assert_string_equal(expect_body(caller, call), "");
    assert_int_equal(call->content_length, 5);
    assert_string_equal(expect_body(caller, call = get(caller, "/refuse")), "refused");
    assert_int_equal(call->status, 401);
    assert_int_equal(caller->connection_count, 1);
}

static void a_slow_request_holds_up_no_other(void **state)
{
    struct caller *caller = *state;
    get(caller, "/hold");
    get(caller, "/hold");
    assert_string_equal(expect_body(caller, get(caller, "/hello")), "hello");
    assert_int_equal(caller->connection_count, caller->options.http2 ? 1 : 3);
}

static void calls_beyond_the_limits_wait_their_turn(void **state)
{
    struct caller *caller = *state;
    struct bench *bench = caller->bench;
    caller->options.max_connections = 1;
    bench->options.max_streams = 1;
    expect_body(caller, get(caller, "/hello"));
    get(caller, "/hold");
    pd_http_call *second = get(caller, "/hello");
    bench_held(bench, 0);
    for (int i = 0; i < 10; i++)
        bench_turn(bench);
    assert_int_equal(second->status, 0);
    pd_http_reply(pd_take(bench->held[0]), 204, NULL, NULL, 0);
    assert_string_equal(expect_body(caller, second), "hello");
    assert_int_equal(caller->connection_count, 1);
}

static void bodies_stream_both_ways_at_once(void **state)
{
    struct caller *caller = *state;
    pd_http_call *call = start_call(
        caller, (pd_http_request){.method = "POST", .target = "/echo", .has_body = true}, NULL);
    size_t sent = 0;
    for (size_t received = 0; received < FLOOD; bench_turn(caller->bench)) {
        sent += sent < FLOOD ? send_chunk(call->body) : 0;
        received += drain(call->body);
    }
    pd_stream_end(call->body);
    assert_string_equal(expect_body(caller, call), "");
    assert_string_equal(pd_http_find(call->trailers, "x-end"), "yes");
}

static void a_requests_trailers_reach_the_handler(void **state)
{
    struct caller *caller = *state;
    pd_http_call *call = start_call(
        caller, (pd_http_request){.method = "POST", .target = "/hold", .has_body = true}, NULL);
    pd_http_call_add_trailer(call, "x-sum", "7");
    pd_stream_end(call->body);
    pd_http_exchange *exchange = bench_held(caller->bench, 0);
    assert_true(exchange->has_body);
    bench_until(caller->bench,
                pd_stream_receive_bytes(exchange->body, &(pd_buffer){0}) == PD_STREAM_END);
    assert_string_equal(pd_http_find(exchange->trailers, "x-sum"), "7");
}

/* Sends for many turns, and returns how much was taken. */
static size_t flood(struct bench *bench, pd_stream *stream)
{
    size_t sent = 0;
    for (size_t i = 0; i < FLOOD / PD_CHUNK_SIZE; i++, bench_turn(bench))
        sent += send_chunk(stream);
    return sent;
}

static void whoever_does_not_read_holds_the_other_up(void **state)
{
    struct caller *caller = *state;
    struct bench *bench = caller->bench;
    pd_http_call *call = start_call(
        caller, (pd_http_request){.method = "POST", .target = "/hold", .has_body = true}, NULL);
    pd_http_exchange *exchange = bench_held(bench, 0);
    size_t uploaded = flood(bench, call->body);
    assert_in_range(uploaded, 1, 2 * PD_MIB);
    pd_http_respond(exchange, 200, -1);
    size_t downloaded = flood(bench, exchange->body);
    assert_in_range(downloaded, 1, 2 * PD_MIB);

    assert_string_equal(expect_body(caller, get(caller, "/hello")), "hello");
    bench_until(bench, (uploaded -= drain(exchange->body)) == 0);
    bench_until(bench, (downloaded -= drain(call->body)) == 0);
}

static void a_download_borrows_a_wider_window_and_gives_it_back(void **state)
{
    struct caller *caller = *state;
    struct bench *bench = caller->bench;
    static size_t spare = PD_MIB;
    caller->options.http2 = true;
    caller->options.spare_window = &spare;
    pd_http_call *call = get(caller, "/hold");
    pd_http_exchange *exchange = bench_held(bench, 0);
    pd_http_respond(exchange, 200, -1);
    for (; spare >= PD_MIB / 4; bench_turn(bench)) {
        send_chunk(exchange->body);
        drain(call->body);
    }
    assert_in_range(flood(bench, exchange->body), PD_MIB / 2, 2 * PD_MIB);
    free_calls(caller);
    assert_int_equal(spare, PD_MIB);
}

static void note_interim(void *user, int status, const pd_http_header *headers)
{
    const char *link = pd_http_find(headers, "link");
    pd_buffer_printf(user, "%d %s;", status, link ? link : "-");
}

static void a_handler_can_decide_about_interim_responses(void **state)
{
    struct caller *caller = *state;
    struct bench *bench = caller->bench;
    bench->options.handler_continues = true;
    pd_autobuffer pd_buffer heard = {0};
    const pd_http_header expect[] = {{"expect", "100-continue"}, {0}};
    pd_http_call *call = start_call(caller,
                                    (pd_http_request){.method = "PUT",
                                                      .target = "/hold",
                                                      .headers = expect,
                                                      .has_body = true,
                                                      .informed = note_interim,
                                                      .user = &heard},
                                    NULL);
    pd_http_exchange *exchange = bench_held(bench, 0);
    pd_http_inform(exchange, 103, (pd_http_header[]){{"link", "</a>"}, {0}});
    pd_http_inform(exchange, 100, NULL);
    pd_http_inform(exchange, 100, NULL);
    pd_http_reply(pd_take(bench->held[0]), 200, NULL, "done", 4);
    assert_string_equal(expect_body(caller, call), "done");
    assert_string_equal(pd_buffer_text(&heard), "103 </a>;100 -;");
}

static void an_upgrade_becomes_a_tunnel_over_http1(void **state)
{
    struct caller *caller = *state;
    struct bench *bench = caller->bench;
    expect_body(caller, get(caller, "/hello"));
    pd_http_call *call =
        start_call(caller, (pd_http_request){.target = "/hold", .upgrade = "websocket"}, NULL);
    size_t early = send_chunk(call->body);
    pd_http_exchange *exchange = bench_held(bench, 0);
    assert_string_equal(exchange->upgrade, "websocket");
    pd_http_switch(exchange, "websocket");
    size_t back = send_chunk(exchange->body);
    bench_until(bench, (early -= drain(exchange->body)) == 0);
    bench_until(bench, (back -= drain(call->body)) == 0);
    assert_int_equal(call->status, 101);

    pd_stream_end(call->body);
    bench_until(bench, pd_stream_receive_bytes(exchange->body, &(pd_buffer){0}) == PD_STREAM_END);
    send_chunk(exchange->body);
    pd_http_finish(pd_take(bench->held[0]));
    assert_int_equal(strlen(expect_body(caller, call)), PD_CHUNK_SIZE);
}

static void a_cancel_reaches_the_handler_and_an_abort_the_caller(void **state)
{
    struct caller *caller = *state;
    struct bench *bench = caller->bench;
    get(caller, "/hold");
    pd_http_exchange *exchange = bench_held(bench, 0);
    free_calls(caller);
    bench_until(bench, pd_stream_status(exchange->body));

    pd_http_call *call = get(caller, "/hold");
    pd_http_respond(bench_held(bench, 1), 200, -1);
    pd_http_abort(pd_take(bench->held[1]));
    assert_contains(expect_failure(caller, call),
                    caller->options.http2 ? "INTERNAL_ERROR" : "in the middle of its response");
    assert_string_equal(expect_body(caller, get(caller, "/hello")), "hello");
}

static void a_body_of_the_wrong_size_never_passes_for_whole(void **state)
{
    struct caller *caller = *state;
    for (int64_t length = 1; length <= 3; length += 2) {
        pd_http_request request = {.method = "PUT", .target = "/collect", .content_length = length};
        assert_contains(expect_failure(caller, start_call(caller, request, "hi")), "announced");
    }
}

static void a_request_that_could_be_misread_is_not_sent(void **state)
{
    struct caller *caller = *state;
    const pd_http_request cases[] = {
        {.method = "GET /"},
        {.target = "/ HTTP/1.1"},
        {.target = "http://other/"},
        {.headers = (pd_http_header[]){{"a", "b\r\nhost: other"}, {0}}},
        {.headers = (pd_http_header[]){{"a: b", "c"}, {0}}},
        {.headers = (pd_http_header[]){{"transfer-encoding", "chunked"}, {0}}},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        assert_contains(expect_failure(caller, start_call(caller, cases[i], NULL)), "request");
    assert_int_equal(caller->connection_count, 0);
}

static int refuse_address(void *user, uint32_t address, pd_error *err)
{
    (void)user;
    return pd_fail(err, PD_PERMISSION_DENIED, "not to %u", address);
}

static void a_call_can_refuse_a_connection_that_is_reused(void **state)
{
    struct caller *caller = *state;
    expect_body(caller, get(caller, "/hello"));
    pd_http_request request = {.target = "/hold", .admit = refuse_address};
    assert_string_equal(expect_failure(caller, start_call(caller, request, NULL)), "not to 1");
    expect_body(caller, get(caller, "/hello"));
    assert_int_equal(caller->bench->held_count, 0);
}

static void a_failure_to_connect_ends_the_calls_that_waited(void **state)
{
    struct caller *caller = *state;
    caller->failure = &(pd_error){.code = PD_UNAVAILABLE, .message = "no way"};
    pd_http_call *calls[] = {get(caller, "/hello"), get(caller, "/hello")};
    for (size_t i = 0; i < PD_COUNT(calls); i++)
        assert_string_equal(expect_failure(caller, calls[i]), "no way");
    caller->failure = NULL;
    assert_string_equal(expect_body(caller, get(caller, "/hello")), "hello");
}

static void without_room_for_a_connection_calls_wait_for_a_busy_one(void **state)
{
    struct caller *caller = *state;
    struct bench *bench = caller->bench;
    get(caller, "/hold");
    bench_held(bench, 0);
    caller->failure = &(pd_error){.code = PD_RESOURCE_EXHAUSTED};
    pd_http_call *second = get(caller, "/hello");
    for (int i = 0; i < 10; i++)
        bench_turn(bench);
    pd_http_reply(pd_take(bench->held[0]), 204, NULL, NULL, 0);
    assert_string_equal(expect_body(caller, second), "hello");
}

static int http2_setup(void **state)
{
    caller_setup(state);
    ((struct caller *)*state)->options.http2 = true;
    return 0;
}

#define in_both_versions(test)                                                                     \
    caller_test(test),                                                                             \
    {                                                                                              \
#test " (HTTP/2)", test, http2_setup, caller_teardown, NULL                                \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        in_both_versions(requests_share_a_connection),
        in_both_versions(a_slow_request_holds_up_no_other),
        in_both_versions(calls_beyond_the_limits_wait_their_turn),
        in_both_versions(bodies_stream_both_ways_at_once),
        in_both_versions(a_requests_trailers_reach_the_handler),
        in_both_versions(whoever_does_not_read_holds_the_other_up),
        caller_test(a_download_borrows_a_wider_window_and_gives_it_back),
        in_both_versions(a_handler_can_decide_about_interim_responses),
        in_both_versions(an_upgrade_becomes_a_tunnel_over_http1),
        in_both_versions(a_cancel_reaches_the_handler_and_an_abort_the_caller),
        in_both_versions(a_body_of_the_wrong_size_never_passes_for_whole),
        caller_test(a_request_that_could_be_misread_is_not_sent),
        in_both_versions(a_call_can_refuse_a_connection_that_is_reused),
        in_both_versions(a_failure_to_connect_ends_the_calls_that_waited),
        caller_test(without_room_for_a_connection_calls_wait_for_a_busy_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
