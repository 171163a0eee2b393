/* A client's connection that speaks HTTP/2. As in the server, a stream's window reopens only as its
 * caller reads, and the connection's at once. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/http/line.h"
#include "common/http/syntax2.h"

enum {
    FIRST_WINDOW = 256 * 1024,
    LARGEST_WINDOW = 4 * 1024 * 1024,
    CONNECTION_WINDOW = 32 * 1024 * 1024,
    /* For a caller that is behind, smaller frames are joined up to this size. */
    SMALLEST_BACKLOG_PIECE = 16 * 1024,
    /* The pseudo-headers, Content-Length and TE. */
    OWN_FIELDS = 6,
};

static pd_http_trip *trip_of(nghttp2_session *session, int32_t id)
{
    return nghttp2_session_get_stream_user_data(session, id);
}

static bool has_room(const pd_http_line *line)
{
    return nghttp2_session_check_request_allowed(line->state) &&
           line->trip_count < nghttp2_session_get_remote_settings(
                                  line->state, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

static ssize_t provide_data(nghttp2_session *session, int32_t id, uint8_t *out, size_t room,
                            uint32_t *flags, nghttp2_data_source *source, void *user)
{
    (void)source;
    (void)user;
    pd_http_trip *trip = trip_of(session, id);
    pd_error err;
    pd_http_upload next = trip ? pd_http_trip_upload(trip, &err) : PD_HTTP_UPLOAD_WAIT;
    if (next == PD_HTTP_UPLOAD_WAIT)
        return NGHTTP2_ERR_DEFERRED;
    if (next == PD_HTTP_UPLOAD_BROKEN) {
        trip->stream_id = 0;
        nghttp2_session_set_stream_user_data(session, id, NULL);
        pd_http_line_finish(trip, &err);
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    if (next == PD_HTTP_UPLOAD_END) {
        *flags |= pd_http2_end_body(session, id, &trip->request_trailers);
        return 0;
    }
    size_t size = PD_MIN(room, trip->piece.length);
    memcpy(out, trip->piece.data, size);
    pd_http_trip_sent(trip, size);
    return (ssize_t)size;
}

static void begin(pd_http_line *line, pd_http_trip *trip)
{
    const pd_http_request *request = trip->request;
    size_t count = 0;
    while (request->headers[count].name)
        count++;
    pd_autofree nghttp2_nv *pairs = pd_alloc_array(count + OWN_FIELDS, sizeof *pairs);
    nghttp2_nv *end = pairs;
    *end++ = pd_http2_pair(":method", request->method);
    *end++ = pd_http2_pair(":scheme", line->options->secure ? "https" : "http");
    *end++ = pd_http2_pair(":authority", request->authority);
    *end++ = pd_http2_pair(":path", request->target);
    for (size_t i = 0; i < count; i++)
        *end++ = pd_http2_pair(request->headers[i].name, request->headers[i].value);
    char length[24];
    if (pd_http_trip_length(trip) >= 0) {
        pd_text_format(length, sizeof length, "%" PRId64, pd_http_trip_length(trip));
        *end++ = pd_http2_pair("content-length", length);
    }
    if (request->takes_trailers)
        *end++ = pd_http2_pair("te", "trailers");

    const nghttp2_data_provider body = {.read_callback = provide_data};
    trip->stream_id = nghttp2_submit_request(line->state, NULL, pairs, (size_t)(end - pairs),
                                             request->has_body ? &body : NULL, trip);
    pd_assert(trip->stream_id > 0);
}

static void forget(pd_http_line *line, pd_http_trip *trip)
{
    nghttp2_session *session = line->state;
    int32_t id = trip->stream_id;
    if (trip->borrowed_window > 0)
        *line->options->spare_window += trip->borrowed_window;
    trip->borrowed_window = trip->unacknowledged = 0;
    trip->stream_id = 0;
    if (id == 0)
        return;
    nghttp2_session_set_stream_user_data(session, id, NULL);
    nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, id, NGHTTP2_CANCEL);
}

/* A caller that keeps up gets a window that grows by what it has read. */
static void widen_window(const pd_http_line *line, pd_http_trip *trip, size_t read)
{
    size_t *spare = line->options->spare_window;
    size_t more = PD_MIN(read, LARGEST_WINDOW - FIRST_WINDOW - trip->borrowed_window);
    if (!spare || more < SMALLEST_BACKLOG_PIECE / 2 || more > *spare)
        return;
    *spare -= more;
    trip->borrowed_window += more;
    nghttp2_session_set_local_window_size(line->state, NGHTTP2_FLAG_NONE, trip->stream_id,
                                          (int32_t)(FIRST_WINDOW + trip->borrowed_window));
}

static void pass_response_on(const pd_http_line *line, pd_http_trip *trip)
{
    bool keeps_up = pd_stream_writable(trip->wire);
    if (keeps_up || trip->received.length >= SMALLEST_BACKLOG_PIECE)
        pd_http_trip_deliver(trip);
    if (!keeps_up || trip->unacknowledged == 0)
        return;
    nghttp2_session_consume_stream(line->state, trip->stream_id, trip->unacknowledged);
    widen_window(line, trip, trip->unacknowledged);
    trip->unacknowledged = 0;
}

static void wake(pd_http_line *line, pd_http_trip *trip)
{
    pass_response_on(line, trip);
    nghttp2_session_resume_data(line->state, trip->stream_id);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                     void *user)
{
    (void)flags;
    (void)user;
    pd_http_trip *trip = trip_of(session, frame->hd.stream_id);
    if (!trip)
        return 0;
    pd_http_trip_answered(trip);
    pd_http_head_add(trip->call.status ? &trip->trailers : &trip->head, name, name_length, value,
                     value_length);
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t length, void *user)
{
    (void)flags;
    (void)user;
    pd_http_trip *trip = trip_of(session, id);
    nghttp2_session_consume_connection(session, length);
    if (trip) {
        pd_buffer_append(&trip->received, data, length);
        trip->unacknowledged += length;
    }
    return 0;
}

static int take_fields(pd_http_trip *trip, pd_error *err)
{
    if (trip->call.status != 0)
        return pd_http_trip_take_trailers(trip, err);
    uint64_t status = 0;
    if (trip->head.status)
        pd_parse_unsigned(trip->head.status, INT16_MAX, &status, NULL);
    return pd_http_trip_take_head(trip, (int)status, err);
}

static int on_frame_received(nghttp2_session *session, const nghttp2_frame *frame, void *user)
{
    pd_http_trip *trip = trip_of(session, frame->hd.stream_id);
    pd_error err;
    if (!trip)
        return 0;
    if (frame->hd.type == NGHTTP2_HEADERS && take_fields(trip, &err) < 0) {
        pd_http_line_finish(trip, &err);
    } else if (pd_http2_ends_stream(frame)) {
        /* A stream that is complete both ways needs no reset. */
        if (nghttp2_session_get_stream_local_close(session, trip->stream_id) == 1) {
            nghttp2_session_set_stream_user_data(session, trip->stream_id, NULL);
            trip->stream_id = 0;
        }
        pd_http_line_finish(trip, NULL);
    } else {
        pass_response_on(user, trip);
    }
    return 0;
}

static int on_invalid_frame(nghttp2_session *session, const nghttp2_frame *frame, int error,
                            void *user)
{
    (void)user;
    pd_http_trip *trip = trip_of(session, frame->hd.stream_id);
    pd_error err;
    if (trip && pd_http_trip_fail_malformed(nghttp2_strerror(error), &err) < 0)
        pd_http_line_finish(trip, &err);
    return 0;
}

/* nghttp2 also closes with "refused" the streams that a GOAWAY has left out. */
static int on_stream_closed(nghttp2_session *session, int32_t id, uint32_t code, void *user)
{
    (void)user;
    pd_http_trip *trip = trip_of(session, id);
    if (!trip)
        return 0;
    nghttp2_session_set_stream_user_data(session, id, NULL);
    trip->stream_id = 0;
    pd_error cause;
    pd_error_set(&cause, PD_UNAVAILABLE, "", "the server's HTTP/2 stream was reset with %s",
                 nghttp2_http2_strerror(code));
    trip->needs_http1 = code == NGHTTP2_HTTP_1_1_REQUIRED;
    if (code == NGHTTP2_REFUSED_STREAM || trip->needs_http1)
        pd_http_line_lose(trip, true, &cause);
    else
        pd_http_line_finish(trip, &cause);
    return 0;
}

static void advance(pd_http_line *line)
{
    nghttp2_session *session = line->state;
    pd_socket *socket = line->socket;
    bool sound = socket->input.length == 0 ||
                 nghttp2_session_mem_recv(session, socket->input.data, socket->input.length) >= 0;
    pd_buffer_consume(&socket->input, socket->input.length);
    line->spent = !sound || !pd_http2_write_frames(session, socket) || socket->closed ||
                  !(nghttp2_session_want_read(session) || nghttp2_session_want_write(session));
}

static void *start(pd_http_line *line)
{
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, FIRST_WINDOW},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, PD_HTTP_MAX_RESPONSE_HEAD_SIZE},
    };
    nghttp2_session_callbacks *callbacks;
    pd_assert(nghttp2_session_callbacks_new(&callbacks) == 0);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame_received);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    nghttp2_option *options = pd_http2_options();
    nghttp2_session *session;
    pd_assert(nghttp2_session_client_new2(&session, callbacks, line, options) == 0);
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings, PD_COUNT(settings));
    nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, CONNECTION_WINDOW);
    return session;
}

static void stop(pd_http_line *line)
{
    /* After an error the session may not be used again. */
    if (!line->spent && nghttp2_session_terminate_session(line->state, NGHTTP2_NO_ERROR) == 0)
        pd_http2_write_frames(line->state, line->socket);
    nghttp2_session_del(line->state);
}

const pd_http_line_protocol pd_http2_line_protocol = {
    .start = start,
    .has_room = has_room,
    .begin = begin,
    .wake = wake,
    .forget = forget,
    .advance = advance,
    .stop = stop,
};
