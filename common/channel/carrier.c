#include "common/channel/carrier.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/random.h"
#include "common/stream/stream.h"

/* Unacknowledged bytes at which calls must wait, and how often the receiver acknowledges. */
#define WINDOW PD_MIB
#define ACK_INTERVAL (128 * PD_KIB)
/* Only small frames pass the window, so a log this long means that the peer reads nothing. */
#define MAX_LOG (WINDOW + PD_MAX_MESSAGE + PD_MIB)
/* What a serial port may still hold of an earlier connection. */
#define MAX_STALE (MAX_LOG + PD_MIB)
#define READ_SIZE (64 * PD_KIB)
#define READ_PER_TURN (256 * PD_KIB)
/* A guest that is slower than this to greet may be waiting for the rest of a frame that was cut. */
enum { PADDING_DELAY_MS = 250 };

struct pd_carrier {
    pd_loop *loop;
    pd_carrier_hooks hooks;
    bool host;
    uint64_t session; /* 0 while there is none */
    uint64_t nonce;

    int fd;
    bool is_socket;
    pd_watch *watch;
    pd_task flush;
    pd_timer *padding;

    pd_buffer greeting; /* still to be written, before any frame */
    pd_buffer log;      /* frames from `log_start` on */
    uint64_t log_start;
    uint64_t written;  /* on this descriptor */
    uint64_t acked;    /* by an ACK or a greeting */
    uint64_t last_ack; /* by an ACK */

    pd_buffer input;
    pd_buffer parts;
    bool in_step; /* `input` starts at a frame; otherwise a greeting is sought */
    size_t skipped;
    uint64_t position; /* of the next frame in `input`; behind `received` while frames repeat */
    uint64_t received;
    uint64_t reported;
    bool heard;
    unsigned silent_ticks;
};

static uint64_t log_end(const pd_carrier *carrier)
{
    return carrier->log_start + carrier->log.length;
}

static void append(pd_carrier *carrier, const pd_frame *frame)
{
    pd_frame_append(&carrier->log, frame, carrier->session + log_end(carrier));
    pd_task_schedule(&carrier->flush);
}

void pd_carrier_send(pd_carrier *carrier, const pd_frame *frame)
{
    pd_frame rest = *frame;
    while (rest.length > PD_FRAME_MAX_PAYLOAD) {
        append(carrier, &(pd_frame){PD_FRAME_PART, 0, rest.payload, PD_FRAME_MAX_PAYLOAD});
        rest.payload += PD_FRAME_MAX_PAYLOAD;
        rest.length -= PD_FRAME_MAX_PAYLOAD;
    }
    append(carrier, &rest);
}

bool pd_carrier_has_room(const pd_carrier *carrier)
{
    return carrier->log.length < WINDOW;
}

static void drop_log_before(pd_carrier *carrier, uint64_t position)
{
    if (position == carrier->log_start)
        return;
    pd_buffer_consume(&carrier->log, position - carrier->log_start);
    carrier->log_start = position;
    if (carrier->log.length < ACK_INTERVAL && carrier->log.capacity > 4 * WINDOW) {
        pd_autobuffer pd_buffer oversized = pd_buffer_take(&carrier->log);
        pd_buffer_append(&carrier->log, oversized.data, oversized.length);
    }
    carrier->hooks.drained(carrier->hooks.user);
}

/* Starts the output anew: a greeting, then every frame that the peer may lack. */
static void greet(pd_carrier *carrier, uint64_t session)
{
    carrier->written = carrier->acked;
    carrier->reported = carrier->received;
    pd_buffer_truncate(&carrier->greeting, 0);
    pd_greeting_append(&carrier->greeting,
                       &(pd_greeting){PD_CHANNEL_VERSION, session, carrier->nonce,
                                      carrier->received, carrier->written});
    pd_task_schedule(&carrier->flush);
}

void pd_carrier_detach(pd_carrier *carrier)
{
    pd_watch_free(pd_take(carrier->watch));
    pd_close(&carrier->fd);
    pd_timer_stop(carrier->padding);
}

static void lose(pd_carrier *carrier, int errnum)
{
    pd_error cause = {PD_UNAVAILABLE, "", "the guest channel's stream ended"};
    if (errnum)
        pd_error_set_errno(&cause, errnum, "the guest channel's stream broke");
    pd_carrier_detach(carrier);
    carrier->hooks.lost(carrier->hooks.user, &cause);
}

static void end_session(pd_carrier *carrier, const pd_error *cause)
{
    if (carrier->host)
        pd_carrier_detach(carrier);
    carrier->hooks.ended(carrier->hooks.user, cause);
    pd_buffer_done(&carrier->log);
    pd_buffer_done(&carrier->parts);
    carrier->session = carrier->log_start = carrier->written = 0;
    carrier->acked = carrier->last_ack = carrier->received = 0;
    carrier->in_step = false;
}

/* How many bytes the descriptor took, or -1 with errno set. */
static ssize_t write_some(pd_carrier *carrier, const uint8_t *data, size_t length)
{
    size_t done = 0;
    while (done < length) {
        ssize_t count = carrier->is_socket
                            ? send(carrier->fd, data + done, length - done, MSG_NOSIGNAL)
                            : write(carrier->fd, data + done, length - done);
        if (count < 0 && errno != EAGAIN && errno != EINTR)
            return -1;
        if (count <= 0)
            break;
        done += (size_t)count;
    }
    return (ssize_t)done;
}

static int write_pending(pd_carrier *carrier)
{
    ssize_t count = write_some(carrier, carrier->greeting.data, carrier->greeting.length);
    if (count > 0)
        pd_buffer_consume(&carrier->greeting, (size_t)count);
    if (count >= 0 && carrier->greeting.length == 0 && carrier->written < log_end(carrier)) {
        count = write_some(carrier, carrier->log.data + (carrier->written - carrier->log_start),
                           log_end(carrier) - carrier->written);
        carrier->written += (uint64_t)PD_MAX(count, 0);
    }
    return count < 0 ? -1 : 0;
}

static void flush(void *user)
{
    pd_carrier *carrier = user;
    if (carrier->fd < 0)
        return;
    if (write_pending(carrier) < 0) {
        lose(carrier, errno);
        return;
    }
    pd_watch_want(carrier->watch, true,
                  carrier->greeting.length > 0 || carrier->written < log_end(carrier));
    /* An acknowledgement can be ahead of frames that are being repeated. */
    drop_log_before(carrier, PD_MIN(carrier->acked, carrier->written));
}

static int take_ack(pd_carrier *carrier, uint64_t position, pd_error *err)
{
    if (position > log_end(carrier))
        return pd_fail(err, PD_DATA_LOSS, "an acknowledgement covers frames that were never sent");
    carrier->acked = PD_MAX(carrier->acked, position);
    pd_task_schedule(&carrier->flush);
    return 0;
}

static void send_ack(pd_carrier *carrier)
{
    const uint64_t number = htole64(carrier->received);
    carrier->reported = carrier->received;
    append(carrier, &(pd_frame){PD_FRAME_ACK, 0, (const uint8_t *)&number, sizeof number});
}

static int hear_guest(pd_carrier *carrier, const pd_greeting *greeting, pd_error *err)
{
    if (greeting->nonce != carrier->nonce)
        return 0;
    if (greeting->version != PD_CHANNEL_VERSION)
        return pd_fail(err, PD_DATA_LOSS, "the agent speaks version %" PRIu64 ", not %d",
                       greeting->version, PD_CHANNEL_VERSION);
    if (greeting->session != carrier->session || greeting->position > carrier->received)
        return pd_fail(err, PD_DATA_LOSS, "the agent no longer knows this session");
    pd_timer_stop(carrier->padding);
    carrier->position = greeting->position;
    carrier->in_step = carrier->heard = true;
    return take_ack(carrier, greeting->received, err);
}

static void hear_host(pd_carrier *carrier, const pd_greeting *greeting)
{
    static const pd_error replaced = {PD_CANCELLED, "", "the host began a new session"};
    bool understood = greeting->version == PD_CHANNEL_VERSION && greeting->session != 0;
    if (understood && greeting->session != carrier->session && greeting->position == 0 &&
        greeting->received == 0) {
        end_session(carrier, &replaced);
        carrier->session = greeting->session;
    }
    carrier->nonce = greeting->nonce;
    carrier->position = greeting->position;
    carrier->in_step = understood && greeting->session == carrier->session &&
                       greeting->position <= carrier->received &&
                       take_ack(carrier, greeting->received, NULL) == 0;
    greet(carrier, carrier->in_step ? carrier->session : 0);
}

/* These two return 1 after progress, and 0 when more input must come. */
static int seek_greeting(pd_carrier *carrier, pd_error *err)
{
    size_t before = carrier->input.length;
    pd_greeting greeting;
    bool found = pd_greeting_find(&carrier->input, &greeting);
    carrier->skipped += before - carrier->input.length;
    if (carrier->host && carrier->skipped > MAX_STALE)
        return pd_fail(err, PD_DATA_LOSS, "%zu bytes came without a greeting", carrier->skipped);
    if (found && carrier->host)
        return hear_guest(carrier, &greeting, err) < 0 ? -1 : 1;
    if (found)
        hear_host(carrier, &greeting);
    return found;
}

static int take_call_frame(pd_carrier *carrier, const pd_frame *frame, pd_error *err)
{
    if (frame->type != PD_FRAME_PART && carrier->parts.length == 0)
        return carrier->hooks.received(carrier->hooks.user, frame, err);
    if (frame->type == PD_FRAME_PART && frame->length != PD_FRAME_MAX_PAYLOAD)
        return pd_fail(err, PD_DATA_LOSS, "a part of a message is not full");
    if (carrier->parts.length + frame->length > PD_MAX_MESSAGE)
        return pd_fail(err, PD_DATA_LOSS, "a message is over the limit of %zu bytes",
                       PD_MAX_MESSAGE);
    pd_buffer_append(&carrier->parts, frame->payload, frame->length);
    if (frame->type == PD_FRAME_PART)
        return 0;
    pd_autobuffer pd_buffer whole = pd_buffer_take(&carrier->parts);
    return carrier->hooks.received(
        carrier->hooks.user, &(pd_frame){frame->type, frame->call, whole.data, whole.length}, err);
}

static int take_new_frame(pd_carrier *carrier, const pd_frame *frame, pd_error *err)
{
    uint64_t number;
    switch (frame->type) {
    case PD_FRAME_ACK:
        if (pd_frame_number(frame, &number, err) < 0)
            return -1;
        /* Each must advance, so that they cannot be used to flood. */
        if (number <= carrier->last_ack)
            return pd_fail(err, PD_DATA_LOSS, "an acknowledgement repeats an earlier one");
        carrier->last_ack = number;
        return take_ack(carrier, number, err);
    case PD_FRAME_PROBE:
        if (carrier->host)
            return pd_fail(err, PD_DATA_LOSS, "only the host may probe");
        send_ack(carrier);
        return 0;
    default:
        return take_call_frame(carrier, frame, err);
    }
}

static int take_frame(pd_carrier *carrier, pd_error *err)
{
    pd_frame frame;
    int parsed = pd_frame_parse(&carrier->input, carrier->session + carrier->position, &frame, err);
    if (parsed < 0 && !carrier->host) {
        /* The host has reconnected unnoticed. Its greeting is within these bytes or follows. */
        carrier->in_step = false;
        return 1;
    }
    if (parsed <= 0)
        return parsed;

    bool repeated = carrier->position < carrier->received;
    carrier->position += pd_frame_size(&frame);
    carrier->received = PD_MAX(carrier->received, carrier->position);
    carrier->heard = true;
    int result = repeated ? 0 : take_new_frame(carrier, &frame, err);
    pd_buffer_consume(&carrier->input, pd_frame_size(&frame));
    if (result < 0)
        return -1;
    if (carrier->received - carrier->reported >= ACK_INTERVAL)
        send_ack(carrier);
    if (carrier->log.length > MAX_LOG)
        return pd_fail(err, PD_DATA_LOSS, "frames keep coming while none are read");
    return 1;
}

static void take_input(pd_carrier *carrier)
{
    for (int result = 1; result != 0 && carrier->fd >= 0;) {
        pd_error err;
        result = carrier->in_step ? take_frame(carrier, &err) : seek_greeting(carrier, &err);
        if (result < 0)
            end_session(carrier, &err);
    }
}

static void on_ready(void *user)
{
    pd_carrier *carrier = user;
    pd_task_schedule(&carrier->flush);
    /* A short read does not mean that there is no more: a serial port gives a page at a time. */
    for (size_t total = 0; total < READ_PER_TURN && carrier->fd >= 0;) {
        ssize_t count = read(carrier->fd, pd_buffer_reserve(&carrier->input, READ_SIZE), READ_SIZE);
        if (count < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (count <= 0) {
            lose(carrier, count < 0 ? errno : 0);
            return;
        }
        pd_buffer_commit(&carrier->input, (size_t)count);
        total += PD_MAX((size_t)count, PD_KIB);
        take_input(carrier);
    }
}

/* Enough bytes to complete any frame, so that the guest gets to its wrong trailer. */
static void send_padding(void *user)
{
    pd_carrier *carrier = user;
    if (log_end(carrier) - carrier->acked >= PD_FRAME_MAX_PAYLOAD)
        return;
    pd_autofree uint8_t *zeros = pd_alloc(PD_FRAME_MAX_PAYLOAD);
    append(carrier, &(pd_frame){PD_FRAME_PROBE, 0, zeros, PD_FRAME_MAX_PAYLOAD});
}

int pd_carrier_attach(pd_carrier *carrier, int fd, bool continued, pd_error *err)
{
    pd_carrier_detach(carrier);
    carrier->fd = fd;
    carrier->watch = pd_watch_new(carrier->loop, fd, on_ready, carrier, err);
    if (!carrier->watch) {
        pd_close(&carrier->fd);
        return -1;
    }
    carrier->is_socket = isfdtype(fd, S_IFSOCK) == 1;
    pd_task_schedule(&carrier->flush);
    if (continued)
        return 0;

    pd_buffer_truncate(&carrier->input, 0);
    carrier->in_step = false;
    carrier->skipped = carrier->silent_ticks = 0;
    if (carrier->host) {
        pd_random_bytes(&carrier->nonce, sizeof carrier->nonce);
        greet(carrier, carrier->session);
        pd_timer_start(carrier->padding, PADDING_DELAY_MS);
    }
    return 0;
}

unsigned pd_carrier_tick(pd_carrier *carrier)
{
    carrier->silent_ticks = carrier->heard || carrier->fd < 0 ? 0 : carrier->silent_ticks + 1;
    carrier->heard = false;
    if (carrier->silent_ticks == 1 && carrier->in_step)
        append(carrier, &(pd_frame){.type = PD_FRAME_PROBE});
    return carrier->silent_ticks;
}

bool pd_carrier_awaits_greeting(const pd_carrier *carrier)
{
    return carrier->fd >= 0 && !carrier->in_step;
}

pd_carrier *pd_carrier_new(pd_loop *loop, bool host, const pd_carrier_hooks *hooks)
{
    pd_carrier *carrier = pd_new(pd_carrier);
    *carrier = (pd_carrier){.loop = loop, .hooks = *hooks, .host = host, .fd = -1};
    pd_task_init(&carrier->flush, loop, flush, carrier);
    carrier->padding = pd_timer_new(loop, send_padding, carrier);
    while (host && carrier->session == 0)
        pd_random_bytes(&carrier->session, sizeof carrier->session);
    return carrier;
}

void pd_carrier_free(pd_carrier *carrier)
{
    pd_carrier_detach(carrier);
    pd_task_cancel(&carrier->flush);
    pd_timer_free(carrier->padding);
    pd_buffer_done(&carrier->greeting);
    pd_buffer_done(&carrier->log);
    pd_buffer_done(&carrier->input);
    pd_buffer_done(&carrier->parts);
    free(carrier);
}
