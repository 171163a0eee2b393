#include <pthread.h>
#include <stdatomic.h>

#include "common/message/message.h"
#include "common/rpc/open_call.h"
#include "grpc/health/v1/health.methods.h"
#include "paddock/internal/v1/worker.methods.h"
#include "tests/unit/rpc/peers.h"

enum { CALLERS = 8, WARM_CALLS = 50 };

static void keep(pd_rpc_context *context, pd_stream *stream)
{
    *(pd_stream **)context->user = stream;
}

static pd_code await_end(peers *self, pd_stream *call)
{
    while (!pd_stream_status(call))
        peers_turn(self);
    return pd_stream_status(call)->code;
}

static void an_open_call_goes_on_and_a_new_one_is_turned_away(void **state)
{
    peers *self = *state;
    const pd_method *method = &pd_method_get_inventory;
    pd_stream *served = NULL;
    pd_rpc_server_add_stream(self->server, method, keep, &served);
    peers_listen(self);
    pd_auto(pd_rpc_channel) pd_rpc_channel *channel = peers_connect(self, "scheduler");
    pd_stream *open = pd_rpc_open(channel, method, NULL);
    while (!served)
        peers_turn(self);

    pd_rpc_drain(self->rpc);
    pd_stream *late = pd_rpc_open(channel, method, NULL);
    assert_int_equal(await_end(self, late), PD_UNAVAILABLE);
    assert_int_equal(pd_open_calls_worth_waiting_for(0), 1);
    pd_stream_close(served, NULL);
    assert_int_equal(await_end(self, open), PD_OK);
    while (pd_open_calls_worth_waiting_for(0) > 0)
        peers_turn(self);
    pd_stream_close(open, NULL);
    pd_stream_close(late, NULL);
}

static void only_young_streams_are_waited_for(void **state)
{
    (void)state;
    pd_open_call stream;
    pd_open_call_begin(&stream, &(pd_method){.name = "Watch", .server_streams = true});
    assert_int_equal(pd_open_calls_worth_waiting_for(3600000), 1);
    stream.start_us -= 3600 * INT64_C(1000000);
    assert_int_equal(pd_open_calls_worth_waiting_for(3600000), 0);
    pd_open_call_end(&stream, &(pd_error){PD_OK});
}

struct caller {
    pd_rpc_channel *channel;
    pthread_t thread;
    atomic_uint answered;
    atomic_bool done;
    pd_error refusal;
};

static void *call_until_refused(void *user)
{
    struct caller *caller = user;
    for (;; caller->answered++) {
        pd_autoarena pd_arena arena = {0};
        void *response;
        if (pd_rpc_call(caller->channel, &pd_method_check, NULL,
                        pd_message_new(&arena, pd_method_check.request), &arena, &response,
                        &caller->refusal) < 0)
            break;
    }
    caller->done = true;
    return NULL;
}

static void a_call_that_meets_the_shutdown_may_be_tried_again(void **state)
{
    peers *self = *state;
    peers_listen(self);
    pd_auto(pd_rpc_channel) pd_rpc_channel *channel = peers_connect(self, "scheduler");
    struct caller callers[CALLERS] = {0};
    for (struct caller *each = callers; each < callers + CALLERS; each++) {
        each->channel = channel;
        assert_int_equal(pthread_create(&each->thread, NULL, call_until_refused, each), 0);
    }
    while (callers[0].answered < WARM_CALLS && !callers[0].done)
        peers_turn(self);
    pd_rpc_drain(self->rpc);
    for (struct caller *each = callers; each < callers + CALLERS; each++) {
        while (!each->done)
            peers_turn(self);
        pthread_join(each->thread, NULL);
    }
    for (struct caller *each = callers; each < callers + CALLERS; each++)
        if (each->refusal.code != PD_UNAVAILABLE)
            fail_msg("%s: %s", pd_code_name(each->refusal.code), each->refusal.message);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_with_peers(an_open_call_goes_on_and_a_new_one_is_turned_away),
        cmocka_unit_test(only_young_streams_are_waited_for),
        cmocka_unit_test_with_peers(a_call_that_meets_the_shutdown_may_be_tried_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
