#include <nghttp2/nghttp2.h>

#include "common/base/text.h"
#include "tests/unit/http/bench.h"

#define LARGE (4 * PD_MIB)

struct client {
    struct bench *bench;
    pd_socket *socket;
    nghttp2_session *session;
};

struct request {
    int32_t id;
    size_t unsent; /* of its body */
    const char *note;
    const char *host; /* a Host header, besides :authority */
    bool stalled;     /* its window is not reopened */
    char fields[512];
    char text[128]; /* the start of the response's body */
    size_t received;
    size_t frame_count;
    bool ended;
    bool closed;
    uint32_t code;
};

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                     void *user)
{
    (void)flags;
    (void)user;
    struct request *request = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    size_t used = strlen(request->fields);
    pd_text_format(request->fields + used, sizeof request->fields - used, "%.*s=%.*s;",
                   (int)name_length, name, (int)value_length, value);
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t length, void *user)
{
    (void)flags;
    (void)user;
    struct request *request = nghttp2_session_get_stream_user_data(session, id);
    if (request->received == 0)
        memcpy(request->text, data, PD_MIN(length, sizeof request->text - 1));
    request->received += length;
    return request->stalled ? nghttp2_session_consume_connection(session, length)
                            : nghttp2_session_consume(session, id, length);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *user)
{
    (void)user;
    struct request *request = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (request && (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA)) {
        request->frame_count++;
        request->ended = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    }
    return 0;
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t code, void *user)
{
    (void)user;
    struct request *request = nghttp2_session_get_stream_user_data(session, id);
    request->closed = true;
    request->code = code;
    return 0;
}

static ssize_t provide(nghttp2_session *session, int32_t id, uint8_t *out, size_t room,
                       uint32_t *flags, nghttp2_data_source *source, void *user)
{
    (void)session;
    (void)id;
    (void)user;
    struct request *request = source->ptr;
    size_t size = PD_MIN(room, request->unsent);
    memset(out, 'x', size);
    request->unsent -= size;
    *flags = request->unsent ? 0 : NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)size;
}

static struct client client_of(struct bench *bench)
{
    struct client client = {bench, bench_connect(bench, NULL)};
    nghttp2_session_callbacks *callbacks;
    nghttp2_option *options;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_option_new(&options);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_session_client_new2(&client.session, callbacks, NULL, options);
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(client.session, NGHTTP2_FLAG_NONE, NULL, 0);
    return client;
}

static void client_done(struct client *client)
{
    nghttp2_session_del(client->session);
}
#define autoclient pd_cleanup(client_done) struct client

static void write_frames(struct client *client)
{
    const uint8_t *data;
    for (ssize_t size; (size = nghttp2_session_mem_send(client->session, &data)) > 0;)
        pd_buffer_append(&client->socket->output, data, (size_t)size);
}

static void turn(struct client *client)
{
    pd_buffer *input = &client->socket->input;
    write_frames(client);
    bench_turn(client->bench);
    assert_true(nghttp2_session_mem_recv(client->session, input->data, input->length) >= 0);
    pd_buffer_done(input);
}

#define until(client, condition)                                                                   \
    while (!(condition))                                                                           \
    turn(client)

static nghttp2_nv pair(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value)};
}

static void post(struct client *client, const char *path, struct request *request)
{
    nghttp2_nv head[] = {
        pair(":method", "POST"),
        pair(":scheme", "http"),
        pair(":authority", "h"),
        pair(":path", path),
        pair("x-note", request->note ? request->note : "n"),
        pair("host", request->host ? request->host : "H"),
    };
    nghttp2_data_provider body = {.source.ptr = request, .read_callback = provide};
    request->id = nghttp2_submit_request(client->session, NULL, head, PD_COUNT(head),
                                         request->unsent ? &body : NULL, request);
}

static pd_http_exchange *post_and_hold(struct client *client, struct request *request)
{
    size_t number = client->bench->held_count;
    post(client, "/hold", request);
    until(client, client->bench->held_count > number);
    return client->bench->held[number];
}

static void expect_large_echo(struct client *client)
{
    struct request request = {.unsent = LARGE};
    post(client, "/echo", &request);
    until(client, request.closed);
    assert_int_equal(request.received, LARGE);
    assert_contains(request.fields, "x-end=yes;");
    assert_int_equal(request.code, NGHTTP2_NO_ERROR);
}

static void the_head_reaches_the_handler(void **state)
{
    autoclient client = client_of(*state);
    struct request request = {0};
    post(&client, "/describe?q", &request);
    until(&client, request.closed);
    assert_contains(request.fields, ":status=200;content-type=text/plain;");
    assert_string_equal(request.text, "POST|h|q|n|127.0.0.1|clear");
}

static void host_must_agree_with_the_authority(void **state)
{
    autoclient client = client_of(*state);
    struct request request = {.host = "other"};
    post(&client, "/describe", &request);
    until(&client, request.closed);
    assert_contains(request.fields, ":status=400;");
    assert_contains(request.text, "disagree");
}

static void a_response_without_a_body_is_one_frame(void **state)
{
    autoclient client = client_of(*state);
    struct request request = {0};
    pd_http_respond(post_and_hold(&client, &request), 200, -1);
    pd_http_finish(pd_take(client.bench->held[0]));
    until(&client, request.closed);
    assert_true(request.ended);
    assert_int_equal(request.frame_count, 1);
}

static void a_stalled_upload_holds_up_no_other_stream(void **state)
{
    autoclient client = client_of(*state);
    struct request upload = {.unsent = LARGE};
    pd_http_exchange *exchange = post_and_hold(&client, &upload);
    expect_large_echo(&client);
    assert_in_range(LARGE - upload.unsent, 1, 2 * PD_MIB);
    size_t total = 0;
    until(&client, (total += drain(exchange->body)) == LARGE);
    until(&client, pd_stream_receive_bytes(exchange->body, &(pd_buffer){0}) == PD_STREAM_END);
}

static void a_stalled_download_holds_up_no_other_stream(void **state)
{
    autoclient client = client_of(*state);
    struct request download = {.stalled = true};
    pd_http_exchange *exchange = post_and_hold(&client, &download);
    pd_http_respond(exchange, 200, -1);
    size_t sent = 0;
    for (int i = 0; i < 50; i++, turn(&client))
        sent += send_chunk(exchange->body);
    assert_in_range(sent, 1, PD_MIB / 2);
    expect_large_echo(&client);

    pd_http_finish(pd_take(client.bench->held[0]));
    download.stalled = false;
    nghttp2_session_consume_stream(client.session, download.id, download.received);
    until(&client, download.ended);
    assert_int_equal(download.received, sent);
}

static void a_stalled_download_gives_way_when_too_much_is_unsent(void **state)
{
    ((struct bench *)*state)->options.max_unsent = LARGE - 1;
    autoclient client = client_of(*state);
    struct request download = {.stalled = true};
    pd_http_exchange *exchange = post_and_hold(&client, &download);
    pd_buffer body = {0};
    memset(pd_buffer_reserve(&body, LARGE), 'x', LARGE);
    pd_buffer_commit(&body, LARGE);
    pd_http_respond(exchange, 200, -1);
    pd_stream_send_bytes(exchange->body, &body);
    until(&client, download.closed);
    assert_int_equal(download.code, NGHTTP2_INTERNAL_ERROR);
    assert_contains(pd_stream_status(exchange->body)->message, "stopped reading");
    expect_large_echo(&client);
}

static void an_early_response_arrives_whole_and_stops_the_upload(void **state)
{
    autoclient client = client_of(*state);
    struct request request = {.unsent = SIZE_MAX};
    post(&client, "/refuse", &request);
    until(&client, request.closed);
    assert_true(request.ended);
    assert_string_equal(request.text, "refused");
    assert_int_equal(request.code, NGHTTP2_NO_ERROR);
}

static void a_reset_reaches_the_handler_and_an_abort_the_client(void **state)
{
    autoclient client = client_of(*state);
    struct request cancelled = {0}, unanswered = {0}, begun = {0};
    pd_http_exchange *exchange = post_and_hold(&client, &cancelled);
    nghttp2_submit_rst_stream(client.session, NGHTTP2_FLAG_NONE, cancelled.id, NGHTTP2_CANCEL);
    until(&client, pd_stream_status(exchange->body));

    post_and_hold(&client, &unanswered);
    pd_http_respond(post_and_hold(&client, &begun), 200, -1);
    pd_http_abort(pd_take(client.bench->held[1]));
    pd_http_abort(pd_take(client.bench->held[2]));
    until(&client, unanswered.closed && begun.closed);
    assert_int_equal(unanswered.code, NGHTTP2_INTERNAL_ERROR);
    assert_int_equal(begun.code, NGHTTP2_INTERNAL_ERROR);
}

static void an_oversized_head_fails_only_its_stream(void **state)
{
    autoclient client = client_of(*state);
    pd_autofree char *note =
        memset(pd_alloc(PD_HTTP_MAX_HEAD_SIZE + 1), 'a', PD_HTTP_MAX_HEAD_SIZE);
    struct request large = {.note = note}, small = {0};
    post(&client, "/hello", &large);
    post(&client, "/hello", &small);
    until(&client, large.closed && small.closed);
    assert_contains(large.fields, ":status=431;");
    assert_string_equal(small.text, "hello");
}

static void a_flood_of_resets_ends_the_connection(void **state)
{
    autoclient client = client_of(*state);
    struct request request = {0};
    for (; nghttp2_session_check_request_allowed(client.session); turn(&client)) {
        for (int i = 0; i < 200; i++) {
            post(&client, "/hello", &request);
            write_frames(&client);
            nghttp2_submit_rst_stream(client.session, NGHTTP2_FLAG_NONE, request.id,
                                      NGHTTP2_CANCEL);
            write_frames(&client);
        }
    }
    until(&client, client.socket->closed);
    assert_true(request.id > 2 * PD_HTTP_MAX_STREAMS);
}

static void a_response_that_nobody_takes_does_not_keep_the_connection(void **state)
{
    struct bench *bench = *state;
    bench->options.idle_timeout_ms = 500;
    autoclient client = client_of(bench);
    struct request request = {.stalled = true};
    pd_http_exchange *exchange = post_and_hold(&client, &request);
    pd_http_respond(exchange, 200, -1);
    send_chunk(exchange->body);
    pd_http_finish(pd_take(bench->held[0]));
    until(&client, client.socket->closed);
    assert_false(request.ended);
    assert_false(nghttp2_session_check_request_allowed(client.session));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        bench_test(the_head_reaches_the_handler),
        bench_test(host_must_agree_with_the_authority),
        bench_test(a_response_without_a_body_is_one_frame),
        bench_test(a_stalled_upload_holds_up_no_other_stream),
        bench_test(a_stalled_download_holds_up_no_other_stream),
        bench_test(a_stalled_download_gives_way_when_too_much_is_unsent),
        bench_test(an_early_response_arrives_whole_and_stops_the_upload),
        bench_test(a_reset_reaches_the_handler_and_an_abort_the_client),
        bench_test(an_oversized_head_fails_only_its_stream),
        bench_test(a_flood_of_resets_ends_the_connection),
        bench_test(a_response_that_nobody_takes_does_not_keep_the_connection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
