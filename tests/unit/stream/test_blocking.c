#include <pthread.h>

#include "common/stream/blocking.h"
#include "google/protobuf/wrappers.pb-c.h"
#include "tests/unit/unit.h"

/* A loop on a thread of its own, with a peer that answers as the test says. */
struct rig {
    pd_loop *loop;
    pthread_t thread;
    pd_stream *peer;
    pd_callback *behaviour; /* NULL: it does nothing */
    _Atomic bool interrupted;
    pd_blocking *call;
};

static void *run_loop(void *loop)
{
    pd_loop_run(loop);
    return NULL;
}

static pd_stream *open_pair(void *user)
{
    struct rig *rig = user;
    pd_stream *near;
    pd_stream_pair(rig->loop, &near, &rig->peer);
    if (rig->behaviour)
        pd_stream_watch(rig->peer, rig->behaviour, rig);
    return near;
}

static void rig_start(struct rig *rig, int64_t patience_ms)
{
    rig->loop = pd_loop_new();
    assert_int_equal(pthread_create(&rig->thread, NULL, run_loop, rig->loop), 0);
    rig->call = pd_blocking_open(&(pd_blocking_options){rig->loop, patience_ms, &rig->interrupted},
                                 open_pair, rig);
}

static void rig_done(struct rig *rig)
{
    pd_blocking_free(rig->call);
    pd_loop_stop(rig->loop);
    pthread_join(rig->thread, NULL);
    pd_stream_cancel(rig->peer);
    pd_loop_free(rig->loop);
}

static void echo_then_fail(void *user)
{
    struct rig *rig = user;
    pd_autobuffer pd_buffer message = {0};
    pd_stream_event event;
    while ((event = pd_stream_receive_bytes(rig->peer, &message)) == PD_STREAM_MESSAGE)
        pd_stream_send_bytes(rig->peer, &message);
    if (event != PD_STREAM_WAIT)
        pd_stream_close(pd_take(rig->peer), &(pd_error){PD_ABORTED, .message = "enough"});
}

static void messages_come_before_the_status(void **state)
{
    (void)state;
    pd_cleanup(rig_done) struct rig rig = {.behaviour = echo_then_fail};
    rig_start(&rig, 60000);
    Google__Protobuf__UInt32Value number = GOOGLE__PROTOBUF__UINT32_VALUE__INIT;
    pd_error err;
    for (; number.value < 100; number.value++)
        assert_ok(pd_blocking_send(rig.call, &number.base, &err), &err);
    assert_ok(pd_blocking_send(rig.call, NULL, &err), &err);

    pd_autoarena pd_arena arena = {0};
    Google__Protobuf__UInt32Value *echoed;
    for (uint32_t i = 0; i < 100; i++) {
        assert_int_equal(
            pd_blocking_receive(rig.call, number.base.descriptor, &arena, &echoed, &err), 1);
        assert_int_equal(echoed->value, i);
    }
    assert_int_equal(pd_blocking_receive(rig.call, number.base.descriptor, &arena, &echoed, &err),
                     -1);
    assert_string_equal(err.message, "enough");
}

static void a_peer_that_reads_nothing_stalls_the_sender_until_it_gives_up(void **state)
{
    (void)state;
    static uint8_t chunk[PD_CHUNK_SIZE];
    Google__Protobuf__BytesValue bulk = GOOGLE__PROTOBUF__BYTES_VALUE__INIT;
    bulk.value = (ProtobufCBinaryData){sizeof chunk, chunk};
    pd_cleanup(rig_done) struct rig rig = {0};
    rig_start(&rig, 200);
    pd_error err = {0};
    for (int i = 0; i < 10 && err.code == PD_OK; i++)
        pd_blocking_send(rig.call, &bulk.base, &err);
    assert_int_equal(err.code, PD_DEADLINE_EXCEEDED);

    rig.interrupted = true;
    assert_int_equal(pd_blocking_send(rig.call, &bulk.base, &err), -1);
    assert_int_equal(err.code, PD_UNAVAILABLE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_come_before_the_status),
        cmocka_unit_test(a_peer_that_reads_nothing_stalls_the_sender_until_it_gives_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
