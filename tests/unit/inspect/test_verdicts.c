/* What is refused, in which words, and what the log says of it. */
#include <netinet/in.h>
#include <zlib.h>

#include "common/base/text.h"
#include "tests/unit/inspect/stage.h"

#define ONLY_GET_PUBLIC "{'hosts': ['a.test'], 'methods': ['GET'], 'paths': ['/public/**']}"

static void a_denial_names_the_rule_to_add(void **state)
{
    stage *s = *state;
    s->host = "b.test";
    pd_http_call *denied = call(s, (pd_http_request){.target = "/x?private"});
    expect_response(s, denied, 403, "--allow b.test");
    assert_contains(pd_http_find(denied->headers, "proxy-status"), "http_request_denied");
    const log_entry *entry = logged(s);
    assert_int_equal(entry->verdict, DENIED);
    assert_string_equal(entry->host, "b.test");
    assert_string_equal(entry->path, "/x");
    assert_string_equal(entry->rule, "default");
    assert_int_equal(entry->status, 403);
    assert_int_equal(entry->sent_bytes, 0);
    assert_int_equal(s->accepted_count, 0);
}

static void a_grpc_call_is_denied_in_its_own_terms(void **state)
{
    stage *s = *state;
    s->host = "b.test";
    s->guest_http2 = true;
    const pd_http_header grpc[] = {{"content-type", "application/grpc+proto"}, {0}};
    pd_http_call *denied = call(s, (pd_http_request){.headers = grpc, .has_body = true});
    expect_response(s, denied, 200, "");
    assert_string_equal(pd_http_find(denied->headers, "grpc-status"), "7");
    assert_contains(pd_http_find(denied->headers, "grpc-message"), "--allow b.test");
}

static void each_request_on_a_connection_is_judged(void **state)
{
    stage *s = *state;
    set_policy(s, ONLY_GET_PUBLIC, LOOPBACK);
    const pd_http_request forbidden[] = {
        {.target = "/private"},
        {.target = "/public/../private"},
        {.target = "/public/a", .method = "DELETE"},
        {.target = "/public/a",
         .headers = (pd_http_header[]){{"x-http-method-override", "delete"}, {0}}},
        {.target = "/public/a", .headers = (pd_http_header[]){{"x_http_method", "PUT"}, {0}}},
    };
    for (size_t i = 0; i < PD_COUNT(forbidden); i++) {
        pd_http_call *allowed = call(s, (pd_http_request){.target = "/public/a"});
        answer(s, arrival(s), "fine");
        expect_response(s, allowed, 200, "fine");
        expect_response(s, call(s, forbidden[i]), 403, "Paddock denied");
    }
    assert_int_equal(s->held_count, PD_COUNT(forbidden));
    assert_int_equal(s->guest_count, 1);
    assert_int_equal(s->accepted_count, 1);
}

static void tls_name_host_and_port_must_agree(void **state)
{
    stage *s = *state;
    static const char *const others[] = {"c.test", "a.test:8443", "127.0.0.1", "a.test.c.test"};
    for (size_t i = 0; i < PD_COUNT(others); i++) {
        expect_response(s, call(s, (pd_http_request){.authority = others[i]}), 403, "must agree");
        assert_string_equal(logged(s)->rule, "name mismatch");
    }
    static const char *const broken[] = {"c.test@a.test", "a.test/", "a.test:", "[::1]", "127.1"};
    for (size_t i = 0; i < PD_COUNT(broken); i++)
        expect_response(s, call(s, (pd_http_request){.authority = broken[i]}), 400,
                        "must be a name");
    assert_int_equal(s->accepted_count, 0);

    call(s, (pd_http_request){.authority = "A.Test.:0443"});
    assert_string_equal(arrival(s)->authority, "a.test:443");
}

static void host_and_destination_must_agree(void **state)
{
    stage *s = *state;
    s->secure = false;
    expect_raw(s, send_raw(s, "GET / HTTP/1.1\r\nHost: c.test\r\n\r\n"), "must agree");
    expect_raw(s, send_raw(s, "GET / HTTP/1.0\r\n\r\n"), "HTTP/1.1 400");
    s->destination = INADDR_LOOPBACK + 1;
    expect_raw(s, send_raw(s, "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n"),
               "not an address of a.test");
    expect_raw(s, send_raw(s, "GET / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"), "must agree");
    assert_int_equal(s->accepted_count, 0);
}

/* A connection is inspected to tell it of a name mismatch, and can then send more requests. */
static void a_rule_for_tls_carries_no_plain_http(void **state)
{
    stage *s = *state;
    s->secure = false;
    set_policy(s, "{'hosts': ['a.test'], 'protocol': 'PROTOCOL_TLS'}", LOOPBACK);
    pd_socket *guest = send_raw(s, "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n");
    until(s, guest->input.length > 0 || s->accepted_count > 0);
    assert_int_equal(s->accepted_count, 0);
    expect_raw(s, guest, "protocol: tls");
    assert_int_equal(logged(s)->verdict, DENIED);
}

static void names_of_one_address_get_connections_of_their_own(void **state)
{
    stage *s = *state;
    s->secure = false;
    s->destination = INADDR_LOOPBACK;
    pd_socket *guest = send_raw(s, "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n"
                                   "GET / HTTP/1.1\r\nHost: c.test\r\n\r\n"
                                   "GET / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n");
    answer(s, arrival(s), "first");
    answer(s, arrival(s), "second");
    expect_raw(s, guest, "secondHTTP/1.1 403");
    assert_int_equal(s->accepted_count, 2);
}

static void what_no_policy_allows_is_refused_and_logged(void **state)
{
    static const char *const cases[][2] = {
        {"TRACE / HTTP/1.1\r\nHost: a.test\r\n\r\n", "TRACE is never allowed"},
        {"GET / HTTP/1.1\r\nHost: a.test\r\nX-HTTP-Method: trace\r\n\r\n",
         "TRACE is never allowed"},
        {"CONNECT c.test:443 HTTP/1.1\r\nHost: a.test\r\n\r\n", "CONNECT"},
        {"GET /a#b HTTP/1.1\r\nHost: a.test\r\n\r\n", "fragment"},
        {"GET https://c.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", "disagree"},
        {"GET / HTTP/1.1\r\nHost: a.test\r\nHost: c.test\r\n\r\n", "two Host"},
        {"GET / HTTP/1.1\r\nHost: a.test\nHost: c.test\r\n\r\n", "malformed"},
        {"PUT / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 1\r\nTransfer-Encoding: "
         "chunked\r\n\r\n",
         "malformed"},
    };
    stage *s = *state;
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        expect_raw(s, send_raw(s, cases[i][0]), cases[i][1]);
        const log_entry *entry = logged(s);
        assert_int_equal(entry->verdict, DENIED);
        assert_string_equal(entry->host, "a.test");
        assert_contains(entry->detail, cases[i][1]);
    }
    assert_int_equal(s->accepted_count, 0);
}

static void a_closed_range_is_denied_by_the_address(void **state)
{
    stage *s = *state;
    set_policy(s, ALLOW_BOTH, "127.0.0.2/32");
    expect_response(s, call(s, (pd_http_request){0}), 403, "Paddock denied");
    assert_string_equal(logged(s)->rule, "closed range");
    assert_int_equal(s->accepted_count, 0);
}

static void a_bad_certificate_is_a_502_with_its_cause(void **state)
{
    stage *s = *state;
    s->host = "c.test";
    expect_response(s, call(s, (pd_http_request){0}), 502, "is for another host");
    const log_entry *entry = logged(s);
    assert_int_equal(entry->verdict, FAILED);
    assert_string_equal(entry->rule, "both");
    assert_string_equal(entry->address, "127.0.0.1");
    assert_int_equal(s->held_count, 0);
}

static pd_http_exchange *start_stream(stage *s, const char *target, pd_http_call **made)
{
    *made = call(s, (pd_http_request){.method = "GET", .target = target});
    pd_http_exchange *exchange = arrival(s);
    pd_http_respond(exchange, 200, -1);
    send_text(exchange->body, "before");
    expect_text(s, (*made)->body, "before");
    return exchange;
}

static void a_new_policy_cuts_only_the_streams_that_it_forbids(void **state)
{
    stage *s = *state;
    s->guest_http2 = true;
    pd_http_call *kept, *cut;
    pd_http_exchange *public = start_stream(s, "/public/a", &kept);
    pd_http_exchange *private = start_stream(s, "/private", &cut);
    pd_http_call *unanswered = call(s, (pd_http_request){.target = "/slow"});
    arrival(s);
    send_text(private->body, "after");
    set_policy(s, ONLY_GET_PUBLIC, LOOPBACK);

    assert_string_equal(read_all(s, cut->body), "");
    assert_int_not_equal(pd_stream_status(cut->body)->code, PD_OK);
    until(s, pd_stream_status(private->body));
    expect_response(s, unanswered, 403, "the policy has changed");
    assert_int_equal(logged(s)->verdict, DENIED);
    send_text(public->body, "after");
    expect_text(s, kept->body, "after");
}

static void closing_a_range_cuts_streams_and_reuse(void **state)
{
    stage *s = *state;
    pd_http_call *cut;
    pd_http_exchange *exchange = start_stream(s, "/", &cut);
    pd_http_call *done = call(s, (pd_http_request){0});
    answer(s, arrival(s), "fine");
    expect_response(s, done, 200, "fine");
    set_policy(s, ALLOW_BOTH, "127.0.0.2/32");
    until(s, pd_stream_status(exchange->body) && pd_stream_status(cut->body));
    assert_int_not_equal(pd_stream_status(cut->body)->code, PD_OK);
    expect_response(s, call(s, (pd_http_request){0}), 403, "Paddock denied");
    assert_int_equal(s->held_count, 2);
}

static void a_secret_goes_out_and_never_comes_back(void **state)
{
    stage *s = *state;
    const pd_http_header headers[] = {{"authorization", "Bearer " PLACEHOLDER}, {0}};
    s->guest_http2 = true;
    pd_http_call *made = call(
        s,
        (pd_http_request){.target = "/a?key=" PLACEHOLDER, .headers = headers, .has_body = true});
    send_text(made->body, PLACEHOLDER);
    pd_stream_end(made->body);
    pd_http_exchange *exchange = arrival(s);
    assert_string_equal(pd_http_header_value(exchange, "authorization"), "Bearer " TOKEN);
    assert_string_equal(exchange->query, "key=" TOKEN);
    assert_string_equal(read_all(s, exchange->body), PLACEHOLDER);

    pd_http_add_header(exchange, "x-echo", TOKEN);
    pd_http_add_trailer(exchange, "x-echo", TOKEN);
    pd_http_respond(exchange, 200, -1);
    send_text(exchange->body, "<made-up-");
    expect_text(s, made->body, "<");
    send_text(exchange->body, "token-0123456789> made");
    release(s, exchange, pd_http_finish);
    expect_response(s, made, 200, "****> made");
    assert_contains(pd_http_find(made->headers, "x-echo"), "****");
    assert_contains(pd_http_find(made->trailers, "x-echo"), "****");

    const log_entry *entry = logged(s);
    assert_string_equal(entry->path, "/a");
    assert_int_equal(entry->n_secrets, 1);
    assert_string_equal(entry->secrets[0], "token");
}

static void a_response_that_cannot_be_scrubbed_is_withheld(void **state)
{
    stage *s = *state;
    pd_http_call *made = call(s, (pd_http_request){.target = "/?key=" PLACEHOLDER});
    pd_http_exchange *exchange = arrival(s);
    pd_http_add_header(exchange, "content-encoding", "rot13");
    answer(s, exchange, "unreadable");
    expect_response(s, made, 502, "Paddock could not");
}

/* What the scrubber must look through here is a thousand times what it passes on. */
static void a_stored_archive_passes_unchanged(void **state)
{
    stage *s = *state;
    static uint8_t zeros[8 * PD_MIB], packed[PD_CHUNK_SIZE];
    z_stream packer = {zeros, sizeof zeros, .next_out = packed, .avail_out = sizeof packed};
    assert_int_equal(deflateInit2(&packer, 6, Z_DEFLATED, 16 + MAX_WBITS, 8, 0), Z_OK);
    assert_int_equal(deflate(&packer, Z_FINISH), Z_STREAM_END);
    deflateEnd(&packer);

    pd_http_call *made = call(s, (pd_http_request){.target = "/?key=" PLACEHOLDER});
    pd_http_exchange *exchange = arrival(s);
    pd_http_add_header(exchange, "content-encoding", "gzip");
    pd_http_add_header(exchange, "etag", "1");
    pd_http_reply(pd_take(s->held[0]), 200, NULL, packed, packer.total_out);
    expect_response(s, made, 200, "\x1f\x8b");
    assert_int_equal(made->content_length, packer.total_out);
}

static void a_sandbox_has_only_so_many_requests_at_once(void **state)
{
    static const char preface[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0";
    enum { STREAM_ID_AT = 8, STREAMS = 64, LIMIT = 1024 };
    stage *s = *state;
    s->server_deaf = true;
    for (int i = 0; i < LIMIT / STREAMS; i++) {
        pd_socket *guest = send_raw(s, "");
        pd_buffer_append(&guest->output, preface, sizeof preface - 1);
        for (int id = 1; id < 2 * STREAMS; id += 2) {
            char get[] = "\0\0\13\1\5\0\0\0\0\x82\x87\x84\1\6a.test";
            get[STREAM_ID_AT] = (char)id;
            pd_buffer_append(&guest->output, get, sizeof get - 1);
        }
        until(s, guest->input.length > 0);
    }
    expect_response(s, call(s, (pd_http_request){0}), 429, "1024 requests");
    assert_int_equal(logged(s)->count, 1);
}

static void revocation_cuts_a_stream(void **state)
{
    stage *s = *state;
    pd_http_call *cut;
    pd_http_exchange *exchange = start_stream(s, "/?key=" PLACEHOLDER, &cut);
    s->revoked = true;
    until(s, pd_stream_status(exchange->body) && pd_stream_status(cut->body));
    assert_int_not_equal(pd_stream_status(cut->body)->code, PD_OK);
}

static void without_a_broker_a_secrets_request_is_not_sent(void **state)
{
    stage *s = *state;
    s->broker_down = true;
    expect_response(s, call(s, (pd_http_request){.target = "/?key=" PLACEHOLDER}), 503, "broker");
    assert_int_equal(logged(s)->n_secrets, 0);
    assert_int_equal(s->accepted_count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        stage_test(a_denial_names_the_rule_to_add),
        stage_test(a_grpc_call_is_denied_in_its_own_terms),
        stage_test(each_request_on_a_connection_is_judged),
        stage_test(tls_name_host_and_port_must_agree),
        stage_test(host_and_destination_must_agree),
        stage_test(a_rule_for_tls_carries_no_plain_http),
        stage_test(names_of_one_address_get_connections_of_their_own),
        stage_test(what_no_policy_allows_is_refused_and_logged),
        stage_test(a_closed_range_is_denied_by_the_address),
        stage_test(a_bad_certificate_is_a_502_with_its_cause),
        stage_test(a_new_policy_cuts_only_the_streams_that_it_forbids),
        stage_test(closing_a_range_cuts_streams_and_reuse),
        stage_test(a_secret_goes_out_and_never_comes_back),
        stage_test(a_response_that_cannot_be_scrubbed_is_withheld),
        stage_test(a_stored_archive_passes_unchanged),
        stage_test(a_sandbox_has_only_so_many_requests_at_once),
        stage_test(revocation_cuts_a_stream),
        stage_test(without_a_broker_a_secrets_request_is_not_sent),
    };
    return stage_isolate() ? cmocka_run_group_tests(tests, NULL, NULL) : 0;
}
