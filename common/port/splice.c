#include "common/port/splice.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* One direction. Its descriptor is closed when it has ended. */
struct way {
    int fd;
    pd_watch *watch;
};

struct pd_splice {
    pd_splice_options options;
    pd_stream *tunnel;
    struct way in;
    struct way out;
    pd_buffer unwritten;
    int write_error;
};

static bool is_open(const struct way *way)
{
    return way->fd >= 0;
}

static void way_close(struct way *way)
{
    pd_watch_free(pd_take(way->watch));
    pd_close(&way->fd);
}

static void way_reset(struct way *way)
{
    const struct linger never = {.l_onoff = 1};
    if (is_open(way))
        setsockopt(way->fd, SOL_SOCKET, SO_LINGER, &never, sizeof never);
    way_close(way);
}

void pd_splice_stop(pd_splice *splice, const pd_error *status)
{
    pd_error copy = *status; /* it may be the tunnel's own */
    pd_splice_options options = splice->options;
    void (*close_way)(struct way *) = copy.code == PD_OK ? way_close : way_reset;
    close_way(&splice->in);
    close_way(&splice->out);
    pd_stream_close(splice->tunnel, &copy);
    pd_buffer_done(&splice->unwritten);
    free(splice);
    if (options.done)
        options.done(options.user, &copy);
}

static int fail_broken(int error, pd_error *err)
{
    return pd_fail(err, PD_ABORTED, "the connection was broken off: %s", strerror(error));
}

static int read_some(pd_splice *splice, pd_error *err)
{
    uint8_t bytes[PD_CHUNK_SIZE];
    if (!is_open(&splice->in) || !pd_stream_writable(splice->tunnel))
        return 0;
    ssize_t count = read(splice->in.fd, bytes, sizeof bytes);
    if (count > 0) {
        pd_buffer piece = {0};
        pd_buffer_append(&piece, bytes, (size_t)count);
        pd_stream_send_bytes(splice->tunnel, &piece);
    } else if (splice->write_error) {
        return fail_broken(splice->write_error, err);
    } else if (count == 0) {
        way_close(&splice->in);
        pd_stream_end(splice->tunnel);
    } else if (errno != EAGAIN && errno != EINTR) {
        return fail_broken(errno, err);
    }
    return 0;
}

/* A peer often says why before it resets a connection, so a failure waits until that is read. */
static bool write_piece(pd_splice *splice)
{
    ssize_t count = write(splice->out.fd, splice->unwritten.data, splice->unwritten.length);
    if (count > 0)
        pd_buffer_consume(&splice->unwritten, (size_t)count);
    else if (errno != EAGAIN && errno != EINTR)
        splice->write_error = errno;
    return splice->unwritten.length == 0;
}

static void write_all(pd_splice *splice)
{
    while (is_open(&splice->out) && !splice->write_error) {
        if (splice->unwritten.length > 0 && !write_piece(splice))
            return;
        pd_buffer_done(&splice->unwritten);
        pd_stream_event event = pd_stream_receive_bytes(splice->tunnel, &splice->unwritten);
        if (event == PD_STREAM_WAIT ||
            (event == PD_STREAM_CLOSED && pd_stream_status(splice->tunnel)->code != PD_OK))
            return;
        if (event != PD_STREAM_MESSAGE) {
            shutdown(splice->out.fd, SHUT_WR);
            way_close(&splice->out);
        }
    }
}

/* A client still gets what came before a failure. A server that does not read is not waited for. */
static bool is_over(const pd_splice *splice, pd_error *status)
{
    const pd_error *verdict = pd_stream_status(splice->tunnel);
    if (splice->write_error && (verdict || !is_open(&splice->in))) {
        fail_broken(splice->write_error, status);
        return true;
    }
    if (verdict) {
        *status = *verdict;
        return splice->options.is_server || splice->unwritten.length == 0;
    }
    *status = (pd_error){.code = PD_OK};
    return splice->options.is_server && !is_open(&splice->in) && !is_open(&splice->out);
}

static void advance(void *user)
{
    pd_splice *splice = user;
    pd_error status;
    write_all(splice);
    if (read_some(splice, &status) < 0 || is_over(splice, &status)) {
        pd_splice_stop(splice, &status);
        return;
    }
    if (is_open(&splice->in))
        pd_watch_want(splice->in.watch, pd_stream_writable(splice->tunnel), false);
    if (is_open(&splice->out))
        pd_watch_want(splice->out.watch, false,
                      splice->unwritten.length > 0 && !splice->write_error);
}

static int way_watch(struct way *way, pd_splice *splice, pd_error *err)
{
    if (way->fd < 0)
        return pd_fail_errno(err, errno, "cannot carry another connection");
    way->watch = pd_watch_new(pd_stream_loop(splice->tunnel), way->fd, advance, splice, err);
    return way->watch ? 0 : -1;
}

pd_splice *pd_splice_start(pd_stream *tunnel, const pd_splice_options *options, pd_error *err)
{
    pd_splice *splice = pd_new(pd_splice);
    *splice = (pd_splice){*options, tunnel, {options->input}, {options->output}};
    if (options->input == options->output)
        splice->out.fd = fcntl(options->input, F_DUPFD_CLOEXEC, 0);
    if (way_watch(&splice->out, splice, err) < 0 || way_watch(&splice->in, splice, err) < 0) {
        splice->options.done = NULL;
        pd_splice_stop(splice, err);
        return NULL;
    }
    pd_stream_watch(tunnel, advance, splice);
    return splice;
}
