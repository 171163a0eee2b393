/* The guest channel, against a peer that follows a script. The first byte says whether the channel
 * is the 'h'ost's or the guest's. Each step is a letter, a number, a length and that many bytes.
 * The peer seals its frames properly, since a fuzzer could not guess the session. */
#include <sys/socket.h>
#include <unistd.h>

#include "common/channel/channel.h"
#include "common/channel/frame.h"
#include "tests/fuzz/support/wire.h"

enum { CALLS = 4, MAX_STEPS = 200, CALL_WINDOW = 512 * 1024 };
/* The steps that send a frame, in the order of pd_frame_type. */
static const char frame_letters[] = "apPomecx";

struct scene {
    pd_channel *channel;
    bool host, failed, in_step;
    int peer;
    pd_stream *calls[CALLS];
    size_t opened;
    pd_greeting own; /* the peer's; `position` is of its next frame */
    pd_buffer heard;
    uint64_t heard_position;
    size_t sent_payload, received_payload;
};

static void on_failed(void *user, const pd_error *cause)
{
    struct scene *scene = user;
    scene->failed = true;
    fuzz_refused(cause);
    for (size_t i = 0; i < CALLS; i++)
        require(!scene->calls[i] || pd_stream_status(scene->calls[i]));
}

static void keep_call(struct scene *scene, pd_stream *stream)
{
    pd_stream **place = &scene->calls[scene->opened++ % CALLS];
    pd_stream_cancel(*place);
    *place = stream;
}

static void on_called(void *user, const char *path, pd_stream *stream)
{
    (void)path;
    keep_call(user, stream);
}

/* Whatever it has been sent, a host writes one greeting and then only sound frames. */
static void check_host_output(struct scene *scene)
{
    pd_greeting greeting;
    if (!scene->in_step && pd_greeting_find(&scene->heard, &greeting)) {
        scene->in_step = true;
        scene->own.session = greeting.session;
        scene->own.nonce = greeting.nonce;
        scene->heard_position = greeting.position;
    }
    pd_frame frame;
    while (scene->in_step) {
        uint64_t seal = scene->own.session + scene->heard_position;
        int parsed = pd_frame_parse(&scene->heard, seal, &frame, NULL);
        require(parsed >= 0);
        if (parsed == 0)
            return;
        scene->heard_position += pd_frame_size(&frame);
        pd_buffer_consume(&scene->heard, pd_frame_size(&frame));
    }
}

static void listen_to_channel(struct scene *scene)
{
    for (;;) {
        fuzz_settle();
        ssize_t count =
            read(scene->peer, pd_buffer_reserve(&scene->heard, PD_CHUNK_SIZE), PD_CHUNK_SIZE);
        if (count <= 0)
            return;
        pd_buffer_commit(&scene->heard, (size_t)count);
        if (scene->host)
            check_host_output(scene);
    }
}

static void say(struct scene *scene, fuzz_bytes bytes)
{
    for (ssize_t count; bytes.length > 0; fuzz_take(&bytes, (size_t)count)) {
        if ((count = send(scene->peer, bytes.data, bytes.length, MSG_NOSIGNAL)) < 0)
            return;
        listen_to_channel(scene);
    }
}

/* The bytes, if any, are laid over what an honest peer would say. */
static void greet(struct scene *scene, fuzz_bytes lies)
{
    pd_greeting greeting = scene->own;
    uint64_t *words[] = {&greeting.position, &greeting.received, &greeting.session,
                         &greeting.version, &greeting.nonce};
    for (size_t i = 0; i < PD_COUNT(words); i++)
        *words[i] ^= fuzz_byte(&lies);
    pd_autobuffer pd_buffer bytes = {0};
    pd_greeting_append(&bytes, &greeting);
    say(scene, fuzz_view(&bytes));
}

static void connect_anew(struct scene *scene, fuzz_bytes lies)
{
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) == 0);
    pd_close(&scene->peer);
    scene->peer = ends[0];
    scene->in_step = false;
    pd_buffer_done(&scene->heard);
    require((pd_channel_attach(scene->channel, ends[1], NULL) < 0) == scene->failed);
    listen_to_channel(scene);
    greet(scene, lies);
}

static void send_frame(struct scene *scene, pd_frame frame)
{
    static const uint8_t full[PD_FRAME_MAX_PAYLOAD];
    if (frame.type == PD_FRAME_PART && frame.length == 0)
        frame = (pd_frame){frame.type, frame.call, full, sizeof full};
    pd_autobuffer pd_buffer bytes = {0};
    pd_frame_append(&bytes, &frame, scene->own.session + scene->own.position);
    scene->own.position += bytes.length;
    scene->sent_payload += frame.length;
    say(scene, fuzz_view(&bytes));
}

static void read_call(struct scene *scene, pd_stream *call)
{
    require(pd_stream_unread(call) <= CALL_WINDOW + PD_MAX_MESSAGE + PD_MIB);
    pd_autobuffer pd_buffer message = {0};
    while (pd_stream_receive_bytes(call, &message) == PD_STREAM_MESSAGE)
        scene->received_payload += message.length;
    require(scene->received_payload <= scene->sent_payload);
    const pd_error *status = pd_stream_status(call);
    require(!status || (status->code <= PD_UNAUTHENTICATED &&
                        pd_utf8_valid(status->message, strlen(status->message)) &&
                        pd_utf8_valid(status->reason, strlen(status->reason))));
}

/* What the channel's owner does. */
static void use_call(struct scene *scene, uint8_t letter, pd_stream **call, size_t length)
{
    static const pd_method method = {.path = "/fuzz/Call"};
    if (letter == 'N' && scene->host) {
        keep_call(scene, pd_channel_call(scene->channel, &method));
    } else if (letter == 'R' && *call) {
        read_call(scene, *call);
    } else if (letter == 'W' && *call) {
        pd_buffer message = {0};
        memset(pd_buffer_reserve(&message, length * PD_KIB), 0, length * PD_KIB);
        pd_buffer_commit(&message, length * PD_KIB);
        pd_stream_send_bytes(*call, &message);
    } else if (letter == 'X') {
        pd_stream_cancel(pd_take(*call));
    }
    listen_to_channel(scene);
}

static void take_step(struct scene *scene, fuzz_bytes *script)
{
    uint8_t letter = fuzz_byte(script), number = fuzz_byte(script);
    fuzz_bytes bytes = fuzz_take(script, fuzz_byte(script));
    const char *kind = letter ? strchr(frame_letters, letter) : NULL;
    uint32_t call = number < 128 ? number : (uint32_t)number << 3;
    if (kind)
        send_frame(scene, (pd_frame){PD_FRAME_ACK + (kind - frame_letters), call, bytes.data,
                                     bytes.length});
    else if (letter == 'r')
        say(scene, bytes);
    else if (letter == 'g')
        greet(scene, bytes);
    else if (letter == 'n')
        connect_anew(scene, bytes);
    else
        use_call(scene, letter, &scene->calls[number % CALLS], number);
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    (void)arena;
    struct scene scene = {
        .host = fuzz_byte(&input) == 'h', .peer = -1, .own = {PD_CHANNEL_VERSION, 7, 9}};
    const pd_channel_options options = {.failed = on_failed, .called = on_called, .user = &scene};
    scene.channel =
        (scene.host ? pd_channel_new_host : pd_channel_new_guest)(fuzz_loop(), &options);
    connect_anew(&scene, (fuzz_bytes){0});
    for (int i = 0; i < MAX_STEPS && input.length > 0; i++)
        take_step(&scene, &input);
    pd_channel_free(scene.channel, NULL);
    for (size_t i = 0; i < CALLS; i++) {
        if (!scene.calls[i])
            continue;
        read_call(&scene, scene.calls[i]);
        require(pd_stream_status(scene.calls[i]));
        pd_stream_close(scene.calls[i], NULL);
    }
    pd_close(&scene.peer);
    pd_buffer_done(&scene.heard);
    fuzz_settle();
    return !scene.failed && scene.received_payload > 0;
}

FUZZ_PART("channel", fuzz_one)
