#include "tests/unit/channel/rig.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/unit/unit.h"

const pd_method echo_method = {.path = "/test/Echo"};
const pd_error echo_status = {PD_ABORTED, "ECHOED", "that was all"};

struct echo {
    struct rig *rig;
    pd_stream *stream;
};

static void serve_echo(void *user)
{
    struct echo *echo = user;
    pd_stream_event event = PD_STREAM_MESSAGE;
    while (event == PD_STREAM_MESSAGE && pd_stream_writable(echo->stream)) {
        pd_buffer message = {0};
        event = pd_stream_receive_bytes(echo->stream, &message);
        if (event == PD_STREAM_MESSAGE)
            pd_stream_send_bytes(echo->stream, &message);
    }
    if (event == PD_STREAM_END || event == PD_STREAM_CLOSED) {
        echo->rig->open_calls--;
        pd_stream_close(echo->stream, &echo_status);
        free(echo);
    }
}

static void on_call(void *user, const char *path, pd_stream *stream)
{
    assert_string_equal(path, echo_method.path);
    struct echo *echo = pd_new(struct echo);
    *echo = (struct echo){user, stream};
    echo->rig->open_calls++;
    pd_stream_watch(stream, serve_echo, echo);
}

static void on_lost(void *user, const pd_error *cause)
{
    (void)cause;
    ((struct rig *)user)->losses++;
}

static void on_failed(void *user, const pd_error *cause)
{
    ((struct rig *)user)->failure = *cause;
}

static void connect_side(pd_channel *channel, int *wire, pd_buffer *pending)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    pd_error err;
    assert_ok(pd_channel_attach(channel, ends[0], &err), &err);
    pd_close(wire);
    *wire = ends[1];
    pd_buffer_done(pending);
}

void rig_connect_host(struct rig *rig)
{
    connect_side(rig->host, &rig->to_host, &rig->for_host);
}

void rig_connect_guest(struct rig *rig)
{
    connect_side(rig->guest, &rig->to_guest, &rig->for_guest);
}

void rig_new_host(struct rig *rig, int64_t silence_ms)
{
    pd_channel_free(rig->host, NULL);
    const pd_channel_options options = {on_lost, on_failed, silence_ms, .user = rig};
    rig->host = pd_channel_new_host(rig->loop, &options);
}

void rig_init(struct rig *rig, uint64_t seed, int64_t silence_ms)
{
    *rig = (struct rig){.loop = pd_loop_new(), .to_host = -1, .to_guest = -1, .seed = seed};
    rig->guest =
        pd_channel_new_guest(rig->loop, &(pd_channel_options){.called = on_call, .user = rig});
    rig_new_host(rig, silence_ms);
    rig_connect_host(rig);
    rig_connect_guest(rig);
}

void rig_done(struct rig *rig)
{
    pd_channel_free(rig->host, NULL);
    pd_channel_free(rig->guest, NULL);
    pd_loop_free(rig->loop);
    pd_close(&rig->to_host);
    pd_close(&rig->to_guest);
    pd_buffer_done(&rig->for_host);
    pd_buffer_done(&rig->for_guest);
    assert_int_equal(rig->open_calls, 0);
}

void wire_fill(int fd, pd_buffer *buffer)
{
    ssize_t count = read(fd, pd_buffer_reserve(buffer, PD_CHUNK_SIZE), PD_CHUNK_SIZE);
    pd_buffer_commit(buffer, (size_t)PD_MAX(count, 0));
}

void wire_drain(int fd, pd_buffer *buffer, size_t limit)
{
    ssize_t count = send(fd, buffer->data, PD_MIN(buffer->length, limit), MSG_NOSIGNAL);
    pd_buffer_consume(buffer, (size_t)PD_MAX(count, 0));
}

void rig_spin(struct rig *rig)
{
    uv_run(pd_loop_uv(rig->loop), UV_RUN_NOWAIT);
}

static size_t random_amount(struct rig *rig)
{
    size_t bound = (size_t)1 << next_random(&rig->seed) % 20;
    return 1 + next_random(&rig->seed) % bound;
}

void rig_step(struct rig *rig)
{
    rig_spin(rig);
    wire_fill(rig->to_host, &rig->for_guest);
    wire_fill(rig->to_guest, &rig->for_host);
    wire_drain(rig->to_guest, &rig->for_guest, random_amount(rig));
    wire_drain(rig->to_host, &rig->for_host, random_amount(rig));
}
