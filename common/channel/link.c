#include "common/channel/link.h"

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

struct pd_link {
    pd_loop *loop;
    pd_link_hooks hooks;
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

static uint64_t log_end(const pd_link *link)
{
    return link->log_start + link->log.length;
}

static void append(pd_link *link, const pd_frame *frame)
{
    pd_frame_append(&link->log, frame, link->session + log_end(link));
    pd_task_schedule(&link->flush);
}

void pd_link_send(pd_link *link, const pd_frame *frame)
{
    pd_frame rest = *frame;
    while (rest.length > PD_FRAME_MAX_PAYLOAD) {
        append(link, &(pd_frame){PD_FRAME_PART, 0, rest.payload, PD_FRAME_MAX_PAYLOAD});
        rest.payload += PD_FRAME_MAX_PAYLOAD;
        rest.length -= PD_FRAME_MAX_PAYLOAD;
    }
    append(link, &rest);
}

bool pd_link_has_room(const pd_link *link)
{
    return link->log.length < WINDOW;
}

static void drop_log_before(pd_link *link, uint64_t position)
{
    if (position == link->log_start)
        return;
    pd_buffer_consume(&link->log, position - link->log_start);
    link->log_start = position;
    if (link->log.length < ACK_INTERVAL && link->log.capacity > 4 * WINDOW) {
        pd_autobuffer pd_buffer oversized = pd_buffer_take(&link->log);
        pd_buffer_append(&link->log, oversized.data, oversized.length);
    }
    link->hooks.drained(link->hooks.user);
}

/* Starts the output anew: a greeting, then every frame that the peer may lack. */
static void greet(pd_link *link, uint64_t session)
{
    link->written = link->acked;
    link->reported = link->received;
    pd_buffer_truncate(&link->greeting, 0);
    pd_greeting_append(&link->greeting, &(pd_greeting){PD_CHANNEL_VERSION, session, link->nonce,
                                                       link->received, link->written});
    pd_task_schedule(&link->flush);
}

void pd_link_detach(pd_link *link)
{
    pd_watch_free(pd_take(link->watch));
    pd_close(&link->fd);
    pd_timer_stop(link->padding);
}

static void lose(pd_link *link, int errnum)
{
    pd_error cause = {PD_UNAVAILABLE, "", "the guest channel's stream ended"};
    if (errnum)
        pd_error_set_errno(&cause, errnum, "the guest channel's stream broke");
    pd_link_detach(link);
    link->hooks.lost(link->hooks.user, &cause);
}

static void end_session(pd_link *link, const pd_error *cause)
{
    if (link->host)
        pd_link_detach(link);
    link->hooks.ended(link->hooks.user, cause);
    pd_buffer_done(&link->log);
    pd_buffer_done(&link->parts);
    link->session = link->log_start = link->written = 0;
    link->acked = link->last_ack = link->received = 0;
    link->in_step = false;
}

/* How many bytes the descriptor took, or -1 with errno set. */
static ssize_t write_some(pd_link *link, const uint8_t *data, size_t length)
{
    size_t done = 0;
    while (done < length) {
        ssize_t count = link->is_socket ? send(link->fd, data + done, length - done, MSG_NOSIGNAL)
                                        : write(link->fd, data + done, length - done);
        if (count < 0 && errno != EAGAIN && errno != EINTR)
            return -1;
        if (count <= 0)
            break;
        done += (size_t)count;
    }
    return (ssize_t)done;
}

static int write_pending(pd_link *link)
{
    ssize_t count = write_some(link, link->greeting.data, link->greeting.length);
    if (count > 0)
        pd_buffer_consume(&link->greeting, (size_t)count);
    if (count >= 0 && link->greeting.length == 0 && link->written < log_end(link)) {
        count = write_some(link, link->log.data + (link->written - link->log_start),
                           log_end(link) - link->written);
        link->written += (uint64_t)PD_MAX(count, 0);
    }
    return count < 0 ? -1 : 0;
}

static void flush(void *user)
{
    pd_link *link = user;
    if (link->fd < 0)
        return;
    if (write_pending(link) < 0) {
        lose(link, errno);
        return;
    }
    pd_watch_want(link->watch, true, link->greeting.length > 0 || link->written < log_end(link));
    /* An acknowledgement can be ahead of frames that are being repeated. */
    drop_log_before(link, PD_MIN(link->acked, link->written));
}

static int take_ack(pd_link *link, uint64_t position, pd_error *err)
{
    if (position > log_end(link))
        return pd_fail(err, PD_DATA_LOSS, "an acknowledgement covers frames that were never sent");
    link->acked = PD_MAX(link->acked, position);
    pd_task_schedule(&link->flush);
    return 0;
}

static void send_ack(pd_link *link)
{
    const uint64_t number = htole64(link->received);
    link->reported = link->received;
    append(link, &(pd_frame){PD_FRAME_ACK, 0, (const uint8_t *)&number, sizeof number});
}

static int hear_guest(pd_link *link, const pd_greeting *greeting, pd_error *err)
{
    if (greeting->nonce != link->nonce)
        return 0;
    if (greeting->version != PD_CHANNEL_VERSION)
        return pd_fail(err, PD_DATA_LOSS, "the agent speaks version %" PRIu64 ", not %d",
                       greeting->version, PD_CHANNEL_VERSION);
    if (greeting->session != link->session || greeting->position > link->received)
        return pd_fail(err, PD_DATA_LOSS, "the agent no longer knows this session");
    pd_timer_stop(link->padding);
    link->position = greeting->position;
    link->in_step = link->heard = true;
    return take_ack(link, greeting->received, err);
}

static void hear_host(pd_link *link, const pd_greeting *greeting)
{
    static const pd_error replaced = {PD_CANCELLED, "", "the host began a new session"};
    bool understood = greeting->version == PD_CHANNEL_VERSION && greeting->session != 0;
    if (understood && greeting->session != link->session && greeting->position == 0 &&
        greeting->received == 0) {
        end_session(link, &replaced);
        link->session = greeting->session;
    }
    link->nonce = greeting->nonce;
    link->position = greeting->position;
    link->in_step = understood && greeting->session == link->session &&
                    greeting->position <= link->received &&
                    take_ack(link, greeting->received, NULL) == 0;
    greet(link, link->in_step ? link->session : 0);
}

/* These two return 1 after progress, and 0 when more input must come. */
static int seek_greeting(pd_link *link, pd_error *err)
{
    size_t before = link->input.length;
    pd_greeting greeting;
    bool found = pd_greeting_find(&link->input, &greeting);
    link->skipped += before - link->input.length;
    if (link->host && link->skipped > MAX_STALE)
        return pd_fail(err, PD_DATA_LOSS, "%zu bytes came without a greeting", link->skipped);
    if (found && link->host)
        return hear_guest(link, &greeting, err) < 0 ? -1 : 1;
    if (found)
        hear_host(link, &greeting);
    return found;
}

static int take_call_frame(pd_link *link, const pd_frame *frame, pd_error *err)
{
    if (frame->type != PD_FRAME_PART && link->parts.length == 0)
        return link->hooks.received(link->hooks.user, frame, err);
    if (frame->type == PD_FRAME_PART && frame->length != PD_FRAME_MAX_PAYLOAD)
        return pd_fail(err, PD_DATA_LOSS, "a part of a message is not full");
    if (link->parts.length + frame->length > PD_MAX_MESSAGE)
        return pd_fail(err, PD_DATA_LOSS, "a message is over the limit of %zu bytes",
                       PD_MAX_MESSAGE);
    pd_buffer_append(&link->parts, frame->payload, frame->length);
    if (frame->type == PD_FRAME_PART)
        return 0;
    pd_autobuffer pd_buffer whole = pd_buffer_take(&link->parts);
    return link->hooks.received(
        link->hooks.user, &(pd_frame){frame->type, frame->call, whole.data, whole.length}, err);
}

static int take_new_frame(pd_link *link, const pd_frame *frame, pd_error *err)
{
    uint64_t number;
    switch (frame->type) {
    case PD_FRAME_ACK:
        if (pd_frame_number(frame, &number, err) < 0)
            return -1;
        /* Each must advance, so that they cannot be used to flood. */
        if (number <= link->last_ack)
            return pd_fail(err, PD_DATA_LOSS, "an acknowledgement repeats an earlier one");
        link->last_ack = number;
        return take_ack(link, number, err);
    case PD_FRAME_PROBE:
        if (link->host)
            return pd_fail(err, PD_DATA_LOSS, "only the host may probe");
        send_ack(link);
        return 0;
    default:
        return take_call_frame(link, frame, err);
    }
}

static int take_frame(pd_link *link, pd_error *err)
{
    pd_frame frame;
    int parsed = pd_frame_parse(&link->input, link->session + link->position, &frame, err);
    if (parsed < 0 && !link->host) {
        /* The host has reconnected unnoticed. Its greeting is within these bytes or follows. */
        link->in_step = false;
        return 1;
    }
    if (parsed <= 0)
        return parsed;

    bool repeated = link->position < link->received;
    link->position += pd_frame_size(&frame);
    link->received = PD_MAX(link->received, link->position);
    link->heard = true;
    int result = repeated ? 0 : take_new_frame(link, &frame, err);
    pd_buffer_consume(&link->input, pd_frame_size(&frame));
    if (result < 0)
        return -1;
    if (link->received - link->reported >= ACK_INTERVAL)
        send_ack(link);
    if (link->log.length > MAX_LOG)
        return pd_fail(err, PD_DATA_LOSS, "frames keep coming while none are read");
    return 1;
}

static void take_input(pd_link *link)
{
    for (int result = 1; result != 0 && link->fd >= 0;) {
        pd_error err;
        result = link->in_step ? take_frame(link, &err) : seek_greeting(link, &err);
        if (result < 0)
            end_session(link, &err);
    }
}

static void on_ready(void *user)
{
    pd_link *link = user;
    pd_task_schedule(&link->flush);
    /* A short read does not mean that there is no more: a serial port gives a page at a time. */
    for (size_t total = 0; total < READ_PER_TURN && link->fd >= 0;) {
        ssize_t count = read(link->fd, pd_buffer_reserve(&link->input, READ_SIZE), READ_SIZE);
        if (count < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (count <= 0) {
            lose(link, count < 0 ? errno : 0);
            return;
        }
        pd_buffer_commit(&link->input, (size_t)count);
        total += PD_MAX((size_t)count, PD_KIB);
        take_input(link);
    }
}

/* Enough bytes to complete any frame, so that the guest gets to its wrong trailer. */
static void send_padding(void *user)
{
    pd_link *link = user;
    if (log_end(link) - link->acked >= PD_FRAME_MAX_PAYLOAD)
        return;
    pd_autofree uint8_t *zeros = pd_alloc(PD_FRAME_MAX_PAYLOAD);
    append(link, &(pd_frame){PD_FRAME_PROBE, 0, zeros, PD_FRAME_MAX_PAYLOAD});
}

int pd_link_attach(pd_link *link, int fd, bool continued, pd_error *err)
{
    pd_link_detach(link);
    link->fd = fd;
    link->watch = pd_watch_new(link->loop, fd, on_ready, link, err);
    if (!link->watch) {
        pd_close(&link->fd);
        return -1;
    }
    link->is_socket = isfdtype(fd, S_IFSOCK) == 1;
    pd_task_schedule(&link->flush);
    if (continued)
        return 0;

    pd_buffer_truncate(&link->input, 0);
    link->in_step = false;
    link->skipped = link->silent_ticks = 0;
    if (link->host) {
        pd_random_bytes(&link->nonce, sizeof link->nonce);
        greet(link, link->session);
        pd_timer_start(link->padding, PADDING_DELAY_MS);
    }
    return 0;
}

unsigned pd_link_tick(pd_link *link)
{
    link->silent_ticks = link->heard || link->fd < 0 ? 0 : link->silent_ticks + 1;
    link->heard = false;
    if (link->silent_ticks == 1 && link->in_step)
        append(link, &(pd_frame){.type = PD_FRAME_PROBE});
    return link->silent_ticks;
}

bool pd_link_awaits_greeting(const pd_link *link)
{
    return link->fd >= 0 && !link->in_step;
}

pd_link *pd_link_new(pd_loop *loop, bool host, const pd_link_hooks *hooks)
{
    pd_link *link = pd_new(pd_link);
    *link = (pd_link){.loop = loop, .hooks = *hooks, .host = host, .fd = -1};
    pd_task_init(&link->flush, loop, flush, link);
    link->padding = pd_timer_new(loop, send_padding, link);
    while (host && link->session == 0)
        pd_random_bytes(&link->session, sizeof link->session);
    return link;
}

void pd_link_free(pd_link *link)
{
    pd_link_detach(link);
    pd_task_cancel(&link->flush);
    pd_timer_free(link->padding);
    pd_buffer_done(&link->greeting);
    pd_buffer_done(&link->log);
    pd_buffer_done(&link->input);
    pd_buffer_done(&link->parts);
    free(link);
}
