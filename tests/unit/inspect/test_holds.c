/* Requests that wait for an approval. The tests play the governor. */
#include <openssl/sha.h>

#include "common/base/random.h"
#include "common/message/approval.h"
#include "common/message/message.h"
#include "tests/unit/inspect/stage.h"

#define ASK "{'action': 'ACTION_ASK', 'name': 'careful', 'hosts': ['a.test'], 'paths': ['/ask/**']}"
#define STEP(name) PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__HOLD_STEP__STEP_##name

typedef Paddock__Internal__V1__ProxyToGateway__HoldStep hold_step;
typedef Paddock__Internal__V1__GatewayToProxy__HoldAnswer hold_answer;

static struct governor {
    Paddock__V1__ApprovalState state;
    pd_code failure;
    bool alters; /* the pieces that it gives back */
    const Paddock__Internal__V1__OpenHoldRequest *opened;
    const Paddock__Internal__V1__CloseHoldRequest *closed;
    pd_buffer body;
    ProtobufCBinaryData sha256;
    size_t open_count, failed_count;
} governor;

static void take_piece(const Paddock__Internal__V1__HeldPiece *piece)
{
    pd_buffer_truncate(&governor.body, piece->index * PD_HELD_PIECE_SIZE);
    pd_buffer_append(&governor.body, piece->data.data, piece->data.len);
    governor.sha256 = piece->body_sha256;
}

static void give_piece(stage *s, size_t offset, hold_answer *answer)
{
    size_t size = PD_MIN(governor.body.length - offset, PD_HELD_PIECE_SIZE);
    answer->read =
        pd_message_new(&s->arena, &paddock__internal__v1__read_hold_response__descriptor);
    answer->read->data = (ProtobufCBinaryData){
        size, (uint8_t *)pd_arena_copy(&s->arena, governor.body.data + offset, size)};
    answer->read->data.data[0] ^= governor.alters;
}

static pd_code play_governor(stage *s, const hold_step *step, hold_answer *answer)
{
    if (governor.failure && step->step_case != STEP(CLOSE)) {
        governor.failed_count++;
        return governor.failure;
    }
    if (step->step_case == STEP(OPEN)) {
        governor.open_count++;
        take_piece((governor.opened = step->open)->piece);
    } else if (step->step_case == STEP(EXTEND)) {
        take_piece(step->extend->piece);
    } else if (step->step_case == STEP(READ)) {
        give_piece(s, step->read->index * PD_HELD_PIECE_SIZE, answer);
    } else if (step->step_case == STEP(CLOSE)) {
        governor.closed = step->close;
    } else {
        answer->poll =
            pd_message_new(&s->arena, &paddock__internal__v1__poll_hold_response__descriptor);
        answer->poll->state = governor.state;
        answer->poll->refusal = "not today";
    }
    return PD_OK;
}

static int setup(void **state)
{
    stage_setup(state);
    stage *s = *state;
    governor = (struct governor){PD_APPROVAL(PENDING)};
    s->governor = play_governor;
    set_policy(s, ASK ", " ALLOW_BOTH, LOOPBACK);
    return 0;
}

static int teardown(void **state)
{
    pd_buffer_done(&governor.body);
    return stage_teardown(state);
}

/* Returns once the governor has all of it. */
static pd_http_call *ask(stage *s, pd_http_request request, const char *body)
{
    request.target = request.target ? request.target : "/ask/it";
    request.has_body = body != NULL;
    pd_http_call *made = call(s, request);
    if (body)
        send_text(made->body, body);
    pd_stream_end(made->body);
    until(s, governor.sha256.len);
    return made;
}

static void expect_closed(stage *s, Paddock__V1__ApprovalState state)
{
    until(s, governor.closed);
    assert_int_equal(governor.closed->state, state);
    assert_string_equal(governor.closed->hold->approval_id, governor.opened->hold->approval_id);
}

static char *random_text(stage *s, size_t size)
{
    char *text = pd_arena_alloc(&s->arena, size + 1);
    pd_random_bytes(text, size);
    for (size_t i = 0; i < size; i++)
        text[i] = text[i] ? text[i] : 'x';
    return text;
}

static void the_approver_sees_placeholders_and_the_server_gets_values(void **state)
{
    stage *s = *state;
    const pd_http_header headers[] = {
        {"authorization", "Bearer " PLACEHOLDER}, {"x-odd", "\xff\\"}, {0}};
    pd_http_call *made =
        ask(s, (pd_http_request){.target = "/ask/a?q=1", .headers = headers}, "hi");
    const Paddock__V1__HeldRequest *shown = governor.opened->request;
    assert_string_equal(governor.opened->rule, "careful");
    assert_int_equal(governor.opened->timeout_seconds, PD_DEFAULT_ASK_SECONDS);
    assert_string_equal(shown->method, "POST");
    assert_string_equal(shown->url, "https://a.test/ask/a?q=1");
    assert_int_equal(shown->n_headers, 2);
    assert_string_equal(shown->headers[0]->value, "Bearer " PLACEHOLDER);
    assert_string_equal(shown->headers[1]->value, "\\xff\\\\");
    assert_int_equal(s->accepted_count, 0);

    governor.state = PD_APPROVAL(RELEASED);
    pd_http_exchange *exchange = arrival(s);
    assert_string_equal(pd_http_header_value(exchange, "authorization"), "Bearer " TOKEN);
    assert_string_equal(read_all(s, exchange->body), "hi");
    answer(s, exchange, "done");
    expect_response(s, made, 200, "done");
    expect_closed(s, PD_APPROVAL(SENT));
    assert_int_equal(governor.closed->status, 200);
    assert_string_equal(logged(s)->approval_id, governor.opened->hold->approval_id);
}

static void bodies_of_any_size_arrive_as_they_were_shown(void **state)
{
    stage *s = *state;
    const size_t sizes[] = {0, PD_HELD_PIECE_SIZE, PD_HELD_PIECE_SIZE + 1, 9 * PD_HELD_PIECE_SIZE};
    for (size_t i = 0; i < PD_COUNT(sizes); i++) {
        const char *body = random_text(s, sizes[i]);
        uint8_t digest[SHA256_DIGEST_LENGTH];
        governor = (struct governor){PD_APPROVAL(PENDING), .body = governor.body};
        pd_http_call *made = ask(s, (pd_http_request){0}, body);
        assert_string_equal(pd_buffer_text(&governor.body), body);
        assert_memory_equal(governor.sha256.data, SHA256((const uint8_t *)body, sizes[i], digest),
                            sizeof digest);
        governor.state = PD_APPROVAL(RELEASED);
        pd_http_exchange *exchange = arrival(s);
        assert_string_equal(read_all(s, exchange->body), body);
        answer(s, exchange, "done");
        expect_response(s, made, 200, "done");
        expect_closed(s, PD_APPROVAL(SENT));
    }
}

static void the_same_over_http2(void **state)
{
    stage *s = *state;
    s->guest_http2 = true;
    bodies_of_any_size_arrive_as_they_were_shown(state);
}

static void a_piece_that_has_changed_is_not_sent(void **state)
{
    stage *s = *state;
    pd_http_call *made = ask(s, (pd_http_request){0}, random_text(s, PD_HELD_PIECE_SIZE + 9));
    governor.alters = true;
    governor.state = PD_APPROVAL(RELEASED);
    expect_response(s, made, 503, "its body has changed since it was approved");
    until(s, governor.closed);
    assert_int_not_equal(governor.closed->state, PD_APPROVAL(SENT));
    for (size_t i = 0; i < s->held_count; i++)
        assert_true(strlen(read_all(s, s->held[i]->body)) <= PD_HELD_PIECE_SIZE);
}

static void a_denial_reaches_the_guest_and_nothing_the_server(void **state)
{
    stage *s = *state;
    pd_http_call *made = ask(s, (pd_http_request){0}, NULL);
    governor.state = PD_APPROVAL(DENIED);
    expect_response(s, made, 403, "Paddock denied this request: not today");
    assert_int_equal(s->accepted_count, 0);
    assert_int_equal(logged(s)->verdict, DENIED);
}

/* Without an approval, this GET would be sent again after the reset. */
static void a_request_without_an_answer_is_unknown_and_not_repeated(void **state)
{
    stage *s = *state;
    s->server_http1_only = true;
    pd_http_call *first = call(s, (pd_http_request){0});
    answer(s, arrival(s), "warm");
    expect_response(s, first, 200, "warm");
    pd_http_call *made = ask(s, (pd_http_request){0}, NULL);
    governor.state = PD_APPROVAL(RELEASED);
    release(s, arrival(s), pd_http_cut);
    expect_response(s, made, 502, "may have reached the server, and will not be sent again");
    expect_closed(s, PD_APPROVAL(UNKNOWN));
    assert_int_equal(s->held_count, 2);
}

static void a_guest_that_leaves_withdraws_its_request(void **state)
{
    stage *s = *state;
    ask(s, (pd_http_request){0}, "hi");
    cancel_calls(s);
    expect_closed(s, PD_APPROVAL(NOT_SENT));
    assert_string_equal(governor.closed->detail, "the sandbox stopped waiting");
    assert_int_equal(logged(s)->verdict, DENIED);
}

static void an_approval_does_not_outweigh_a_policy_that_has_changed(void **state)
{
    stage *s = *state;
    pd_http_call *made = ask(s, (pd_http_request){0}, "hi");
    governor.state = PD_APPROVAL(RELEASED);
    set_policy(s, "{'hosts': ['c.test']}", LOOPBACK);
    expect_response(s, made, 403, "the policy has changed");
    expect_closed(s, PD_APPROVAL(NOT_SENT));
    assert_int_equal(s->accepted_count, 0);
}

static void a_request_under_way_is_cut_off_once_a_rule_asks_about_it(void **state)
{
    stage *s = *state;
    set_policy(s, ALLOW_BOTH, LOOPBACK);
    pd_http_call *made = call(s, (pd_http_request){.target = "/ask/it", .has_body = true});
    send_text(made->body, "so far");
    arrival(s);
    set_policy(s, ASK, LOOPBACK);
    expect_response(s, made, 403, "'careful' asks for an approval of this request");
}

static void it_waits_out_a_governor_that_is_away(void **state)
{
    stage *s = *state;
    governor.failure = PD_UNAVAILABLE;
    pd_http_call *made = call(s, (pd_http_request){.target = "/ask/it"});
    until(s, governor.failed_count >= 2);
    assert_int_equal(s->accepted_count, 0);
    governor.failure = PD_OK;
    governor.state = PD_APPROVAL(RELEASED);
    answer(s, arrival(s), "done");
    expect_response(s, made, 200, "done");
}

static void the_governors_refusal_is_passed_on(void **state)
{
    stage *s = *state;
    governor.failure = PD_RESOURCE_EXHAUSTED;
    expect_response(s, call(s, (pd_http_request){.target = "/ask/it"}), 429, "needs an approval");
    assert_int_equal(s->accepted_count, 0);
}

static void a_method_in_a_header_is_asked_about_too(void **state)
{
    stage *s = *state;
    set_policy(s,
               "{'action': 'ACTION_ASK', 'hosts': ['a.test'], 'methods': ['DELETE']}," ALLOW_BOTH,
               LOOPBACK);
    ask(s, (pd_http_request){.headers = (pd_http_header[]){{"x-http-method", "delete"}, {0}}},
        NULL);
    assert_string_equal(governor.opened->rule, "rule 1");
}

static void what_an_approver_could_not_see_is_refused(void **state)
{
    stage *s = *state;
    static const char *const cases[][2] = {
        {"GET /ask/ws HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: "
         "websocket\r\n\r\n",
         "what a WebSocket will carry"},
        {"PUT /ask/x HTTP/1.1\r\nHost: a.test\r\nContent-Length: 268435457\r\n\r\n",
         "at most 256 MiB"},
        {("PUT /ask/x HTTP/1.1\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n"
          "1\r\nx\r\n0\r\nX-Late: 1\r\n\r\n"),
         "may have no trailers"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        expect_raw(s, send_raw(s, cases[i][0]), cases[i][1]);
    assert_int_equal(governor.open_count + s->accepted_count, 0);
}

static void a_guest_that_expects_100_is_told_to_go_on(void **state)
{
    stage *s = *state;
    expect_raw(s,
               send_raw(s, "PUT /ask/x HTTP/1.1\r\nHost: a.test\r\nContent-Length: 1\r\n"
                           "Expect: 100-continue\r\n\r\n"),
               "HTTP/1.1 100");
}

static void no_sandbox_reaches_the_call_that_decides(void **state)
{
    stage *s = *state;
    static const char *const paths[] = {"/paddock.v1.ApprovalService/DecideApproval",
                                        "/api/paddock.v1.approvalservice%2F%44ecideApproval"};
    for (size_t i = 0; i < PD_COUNT(paths); i++)
        expect_response(s, call(s, (pd_http_request){"POST", .target = paths[i]}), 403,
                        "no sandbox may decide an approval");
    assert_int_equal(s->accepted_count, 0);
}

#define hold_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    if (!stage_isolate())
        return 0;
    const struct CMUnitTest tests[] = {
        hold_test(the_approver_sees_placeholders_and_the_server_gets_values),
        hold_test(bodies_of_any_size_arrive_as_they_were_shown),
        hold_test(the_same_over_http2),
        hold_test(a_piece_that_has_changed_is_not_sent),
        hold_test(a_denial_reaches_the_guest_and_nothing_the_server),
        hold_test(a_request_without_an_answer_is_unknown_and_not_repeated),
        hold_test(a_guest_that_leaves_withdraws_its_request),
        hold_test(an_approval_does_not_outweigh_a_policy_that_has_changed),
        hold_test(a_request_under_way_is_cut_off_once_a_rule_asks_about_it),
        hold_test(it_waits_out_a_governor_that_is_away),
        hold_test(the_governors_refusal_is_passed_on),
        hold_test(a_method_in_a_header_is_asked_about_too),
        hold_test(what_an_approver_could_not_see_is_refused),
        hold_test(a_guest_that_expects_100_is_told_to_go_on),
        hold_test(no_sandbox_reaches_the_call_that_decides),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
