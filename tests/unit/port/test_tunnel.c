#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/port/splice.h"
#include "common/port/tunnel.h"
#include "common/stream/linger.h"
#include "tests/unit/unit.h"

static void send_event(pd_stream *callee, char event)
{
    static uint8_t bytes[PD_CHUNK_SIZE + 1];
    Paddock__V1__ConnectPortResponse response = PADDOCK__V1__CONNECT_PORT_RESPONSE__INIT;
    Paddock__V1__ConnectPortResponse__Connected connected =
        PADDOCK__V1__CONNECT_PORT_RESPONSE__CONNECTED__INIT;
    Paddock__V1__ConnectPortResponse__Ended ended = PADDOCK__V1__CONNECT_PORT_RESPONSE__ENDED__INIT;
    if (event == 'c') {
        response.event_case = PADDOCK__V1__CONNECT_PORT_RESPONSE__EVENT_CONNECTED;
        response.connected = &connected;
    } else if (event == 'e') {
        response.event_case = PADDOCK__V1__CONNECT_PORT_RESPONSE__EVENT_ENDED;
        response.ended = &ended;
    } else if (event != '0') {
        response.event_case = PADDOCK__V1__CONNECT_PORT_RESPONSE__EVENT_DATA;
        response.data = (ProtobufCBinaryData){event == 'D' ? sizeof bytes : 1, bytes};
    }
    pd_stream_send(callee, &response.base);
}

/* The events are Connected, Data, too much Data, Ended, and none at all. Then the call succeeds. */
static pd_code outcome_of(const char *events)
{
    pd_auto(pd_loop) pd_loop *loop = pd_loop_new();
    pd_stream *caller, *callee;
    pd_stream_pair(loop, &caller, &callee);
    Paddock__V1__ConnectPortRequest first = PADDOCK__V1__CONNECT_PORT_REQUEST__INIT;
    pd_stream *tunnel = pd_tunnel_open(caller, &first);
    for (; *events; events++)
        send_event(callee, *events);
    pd_stream_close(callee, NULL);
    while (!pd_stream_status(tunnel))
        pd_loop_turn(loop);
    pd_code code = pd_stream_status(tunnel)->code;
    pd_stream_close(tunnel, NULL);
    return code;
}

static void a_guest_must_keep_the_order_of_events(void **state)
{
    (void)state;
    assert_int_equal(outcome_of("cdde"), PD_OK);
    const char *const broken[] = {"d", "e", "cc", "ced", "cee", "cDe", "c0e"};
    for (size_t i = 0; i < PD_COUNT(broken); i++)
        assert_int_equal(outcome_of(broken[i]), PD_INTERNAL);
    assert_int_equal(outcome_of(""), PD_ABORTED);
    assert_int_equal(outcome_of("cd"), PD_ABORTED);
}

static void send_bytes(pd_stream *stream, size_t size)
{
    pd_buffer bytes = {0};
    memset(pd_buffer_reserve(&bytes, size), 'x', size);
    pd_buffer_commit(&bytes, size);
    pd_stream_send_bytes(stream, &bytes);
}

static void what_a_server_said_before_it_hung_up_arrives(void **state)
{
    (void)state;
    pd_auto(pd_loop) pd_loop *loop = pd_loop_new();
    pd_stream *client, *server;
    pd_stream_pair(loop, &client, &server);
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    assert_int_equal(write(ends[1], "too large", 9), 9);
    close(ends[1]);
    send_bytes(client, 10);
    pd_error err;
    assert_non_null(
        pd_splice_start(server, &(pd_splice_options){ends[0], ends[0], .is_server = true}, &err));
    while (!pd_stream_status(client))
        pd_loop_turn(loop);
    pd_autobuffer pd_buffer heard = {0};
    assert_int_equal(pd_stream_receive_bytes(client, &heard), PD_STREAM_MESSAGE);
    assert_string_equal(pd_buffer_text(&heard), "too large");
    assert_int_equal(pd_stream_status(client)->code, PD_ABORTED);
    pd_stream_close(client, NULL);
}

static void assert_stops_lingering(int64_t patience_ms, size_t sent)
{
    pd_auto(pd_loop) pd_loop *loop = pd_loop_new();
    pd_stream *caller, *callee;
    pd_stream_pair(loop, &caller, &callee);
    pd_stream_linger(caller, patience_ms);
    assert_int_equal(pd_stream_receive_bytes(callee, &(pd_buffer){0}), PD_STREAM_END);
    send_bytes(callee, sent);
    while (!pd_stream_status(callee))
        pd_loop_turn(loop);
    assert_int_equal(pd_stream_status(callee)->code, PD_CANCELLED);
    pd_stream_close(callee, NULL);
}

static void lingering_is_bounded_in_time_and_in_bytes(void **state)
{
    (void)state;
    assert_stops_lingering(1, 1);
    assert_stops_lingering(INT32_MAX, PD_CHUNK_SIZE + 1);
}

int main(void)
{
    (void)signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_guest_must_keep_the_order_of_events),
        cmocka_unit_test(what_a_server_said_before_it_hung_up_arrives),
        cmocka_unit_test(lingering_is_bounded_in_time_and_in_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
