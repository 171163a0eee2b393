/* Frames may hold secrets, so this file keeps its own buffers, and overwrites what it lets go. */
#include "common/local/link.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "common/message/message.h"

#define MAX_UNSENT (16 * PD_MIB)
#define USUAL_INPUT_SIZE PD_CHUNK_SIZE

enum { HEADER_SIZE = 5 };

struct frame {
    pd_list node;
    pd_fds fds; /* until the first byte has gone */
    size_t size;
    size_t sent;
    uint8_t bytes[];
};

struct pd_link {
    int fd;
    pd_watch *watch;
    const pd_link_handlers *handlers;
    void *user;

    pd_list output;
    size_t unsent;

    uint8_t *input;
    size_t input_length;
    size_t input_size;
    /* Those of a frame that has begun, and those that one more read may bring. */
    int fds[2 * PD_LINK_MAX_FDS];
    size_t fd_count;

    pd_error failure; /* its code is PD_OK while the link is open */
    pd_task report;
    bool delivering;
    bool freed; /* by a handler, while it was delivering */
};

static void frame_free(pd_link *link, struct frame *frame)
{
    link->unsent -= frame->size;
    pd_list_remove(&frame->node);
    pd_fds_close(&frame->fds);
    explicit_bzero(frame->bytes, frame->size);
    free(frame);
}

static void drop_output(pd_link *link)
{
    PD_LIST_EACH (node, &link->output)
        frame_free(link, PD_CONTAINER(node, struct frame, node));
}

static void disconnect(pd_link *link)
{
    pd_watch_free(pd_take(link->watch));
    pd_close(&link->fd);
    drop_output(link);
    while (link->fd_count)
        pd_close(&link->fds[--link->fd_count]);
}

static void report(void *user)
{
    pd_link *link = user;
    pd_error cause = link->failure; /* the handler may free the link */
    link->handlers->closed(link->user, &cause);
}

/* After `failure` has been filled. */
static void fail(pd_link *link)
{
    disconnect(link);
    pd_task_schedule(&link->report);
}

static int write_frames(pd_link *link, pd_error *err)
{
    PD_LIST_EACH (node, &link->output) {
        struct frame *frame = PD_CONTAINER(node, struct frame, node);
        ssize_t count = pd_send_with_fds(link->fd, frame->bytes + frame->sent,
                                         frame->size - frame->sent, &frame->fds);
        if (count < 0 && (errno == EPIPE || errno == ECONNRESET)) {
            /* What the peer sent before it left is still read, and then the end. */
            shutdown(link->fd, SHUT_RD);
            drop_output(link);
            break;
        }
        if (count < 0 && errno == EAGAIN)
            break;
        if (count < 0)
            return pd_fail_errno(err, errno, "cannot write to the peer");
        pd_fds_close(&frame->fds);
        frame->sent += (size_t)count;
        if (frame->sent < frame->size)
            break;
        frame_free(link, frame);
    }
    pd_watch_want(link->watch, true, !pd_list_empty(&link->output));
    return 0;
}

static int enqueue(pd_link *link, const ProtobufCMessage *message, const int *fds, size_t fd_count,
                   pd_error *err)
{
    size_t length = protobuf_c_message_get_packed_size(message);
    if (length > PD_MAX_MESSAGE)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED, "a message of %zu bytes is too large to send",
                       length);
    if (link->unsent + length > MAX_UNSENT)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED, "the peer has left %zu MiB unread",
                       MAX_UNSENT / PD_MIB);
    struct frame *frame = pd_alloc(sizeof *frame + HEADER_SIZE + length);
    frame->size = HEADER_SIZE + length;
    pd_list_append(&link->output, &frame->node);
    link->unsent += frame->size;

    uint32_t prefix = htonl((uint32_t)length);
    memcpy(frame->bytes, &prefix, sizeof prefix);
    frame->bytes[sizeof prefix] = (uint8_t)fd_count;
    protobuf_c_message_pack(message, frame->bytes + HEADER_SIZE);
    for (pd_fds *copies = &frame->fds; copies->count < fd_count; copies->count++)
        if ((copies->items[copies->count] = fcntl(fds[copies->count], F_DUPFD_CLOEXEC, 0)) < 0)
            return pd_fail_errno(err, errno, "cannot copy a descriptor");
    return 0;
}

void pd_link_send(pd_link *link, const ProtobufCMessage *message, const int *fds, size_t fd_count)
{
    pd_assert(fd_count <= PD_LINK_MAX_FDS);
    if (!link->watch)
        return;
    bool is_behind = !pd_list_empty(&link->output);
    if (enqueue(link, message, fds, fd_count, &link->failure) < 0 ||
        (!is_behind && write_frames(link, &link->failure) < 0))
        fail(link);
}

static void resize_input(pd_link *link, size_t size)
{
    uint8_t *resized = pd_alloc(size);
    memcpy(resized, link->input, link->input_length);
    explicit_bzero(link->input, link->input_length);
    free(link->input);
    link->input = resized;
    link->input_size = size;
}

static void consume_input(pd_link *link, size_t count)
{
    link->input_length -= count;
    memmove(link->input, link->input + count, link->input_length);
    explicit_bzero(link->input + link->input_length, count);
}

static int deliver(pd_link *link, const uint8_t *bytes, size_t length, size_t fd_count,
                   pd_error *err)
{
    if (fd_count > PD_MIN(link->fd_count, PD_LINK_MAX_FDS))
        return pd_fail(err, PD_INVALID_ARGUMENT, "a message came without its descriptors");
    pd_cleanup(pd_arena_wipe) pd_arena arena = {0};
    ProtobufCMessage *message;
    if (pd_message_decode(link->handlers->incoming, bytes, length, &arena, &message, err) < 0)
        return -1;
    pd_cleanup(pd_fds_close) pd_fds fds = {.count = fd_count};
    memcpy(fds.items, link->fds, fd_count * sizeof(int));
    link->fd_count -= fd_count;
    memmove(link->fds, link->fds + fd_count, link->fd_count * sizeof(int));
    link->handlers->received(link->user, message, fds.items, fd_count);
    return 0;
}

/* Delivers each whole frame, and makes room for the one that has begun. */
static int deliver_frames(pd_link *link, pd_error *err)
{
    size_t start = 0;
    size_t room = USUAL_INPUT_SIZE;
    while (link->watch && link->input_length - start >= HEADER_SIZE) {
        const uint8_t *frame = link->input + start;
        uint32_t prefix;
        memcpy(&prefix, frame, sizeof prefix);
        size_t length = ntohl(prefix);
        if (length > PD_MAX_MESSAGE)
            return pd_fail(err, PD_INVALID_ARGUMENT, "a message of %zu bytes is too large", length);
        if (link->input_length - start < HEADER_SIZE + length) {
            room = PD_MAX(room, HEADER_SIZE + length);
            break;
        }
        if (deliver(link, frame + HEADER_SIZE, length, frame[sizeof prefix], err) < 0)
            return -1;
        start += HEADER_SIZE + length;
    }
    if (!link->watch)
        return 0;
    if (start)
        consume_input(link, start);
    if (link->fd_count > (link->input_length ? PD_LINK_MAX_FDS : 0))
        return pd_fail(err, PD_INVALID_ARGUMENT, "descriptors came that belong to no message");
    if (room != link->input_size)
        resize_input(link, room);
    return 0;
}

/* One read for each turn of the loop, so that a busy peer cannot keep others waiting. */
static int read_frames(pd_link *link, pd_error *err)
{
    pd_fds fds;
    ssize_t count = pd_receive_with_fds(link->fd, link->input + link->input_length,
                                        link->input_size - link->input_length, &fds);
    if (count < 0 && errno == EAGAIN)
        return 0;
    if (count == 0 || (count < 0 && errno == ECONNRESET))
        return pd_fail(err, PD_UNAVAILABLE, "the peer closed the link");
    if (count < 0 && errno == EMSGSIZE)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED, "more descriptors came than there is room for");
    if (count < 0)
        return pd_fail_errno(err, errno, "cannot read from the peer");
    memcpy(link->fds + link->fd_count, fds.items, fds.count * sizeof(int));
    link->fd_count += fds.count;
    link->input_length += (size_t)count;
    return deliver_frames(link, err);
}

static void wake(void *user)
{
    pd_link *link = user;
    link->delivering = true;
    if (write_frames(link, &link->failure) < 0 || read_frames(link, &link->failure) < 0)
        fail(link);
    link->delivering = false;
    if (link->freed)
        pd_link_free(link);
}

pd_link *pd_link_new(pd_loop *loop, int fd, const pd_link_handlers *handlers, void *user,
                     pd_error *err)
{
    pd_auto(pd_link) pd_link *link = pd_new(pd_link);
    *link = (pd_link){.fd = fd,
                      .handlers = handlers,
                      .user = user,
                      .input = pd_alloc(USUAL_INPUT_SIZE),
                      .input_size = USUAL_INPUT_SIZE};
    pd_list_init(&link->output);
    pd_task_init(&link->report, loop, report, link);
    if (!(link->watch = pd_watch_new(loop, fd, wake, link, err)))
        return NULL;
    pd_watch_want(link->watch, true, false);
    return pd_take(link);
}

void pd_link_free(pd_link *link)
{
    if (!link)
        return;
    disconnect(link);
    pd_task_cancel(&link->report);
    link->freed = true;
    if (link->delivering)
        return;
    explicit_bzero(link->input, link->input_length);
    free(link->input);
    free(link);
}
