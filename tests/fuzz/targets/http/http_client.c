/* All that a server sends in answer to one request. The first line is the request's method, or "h2"
 * for a GET in HTTP/2, or "upgrade". A response that passes for whole must be so, and in HTTP/1.1
 * must not depend on where the bytes were cut. */
#include "common/http/client.h"
#include "tests/fuzz/support/wire.h"

struct scene {
    pd_http_attempt *attempt;
    pd_http_call *call;
    pd_buffer body;
};

static void *start_connecting(void *user, pd_http_attempt *attempt, bool http2)
{
    (void)http2;
    ((struct scene *)user)->attempt = attempt;
    return user;
}

static void ignore(void *user)
{
    (void)user;
}

static void on_informed(void *user, int status, const pd_http_header *headers)
{
    (void)user;
    require(status == 100 || (status >= 102 && status <= 199));
    fuzz_require_fields(headers, NULL);
}

static void gather(void *user)
{
    struct scene *scene = user;
    pd_autobuffer pd_buffer bytes = {0};
    while (pd_stream_receive_bytes(scene->call->body, &bytes) == PD_STREAM_MESSAGE)
        pd_buffer_append(&scene->body, bytes.data, bytes.length);
}

static void note(const struct scene *scene, const pd_http_request *request, pd_buffer *transcript)
{
    const pd_http_call *call = scene->call;
    const pd_error *status = pd_stream_status(call->body);
    if (call->status) {
        require((call->status >= 200 && call->status <= 999) ||
                (call->status == 101 && request->upgrade));
        fuzz_require_fields(call->headers, NULL);
    }
    if (!status || status->code != PD_OK)
        return;
    require(call->status);
    bool has_body =
        strcmp(request->method, "HEAD") != 0 && call->status != 204 && call->status != 304;
    if (call->status != 101 && (!has_body || call->content_length >= 0))
        require(scene->body.length == (has_body ? (uint64_t)call->content_length : 0));
    pd_buffer_printf(transcript, "%d\n", call->status);
    fuzz_require_fields(call->headers, transcript);
    pd_buffer_append(transcript, scene->body.data, scene->body.length);
    fuzz_require_fields(call->trailers, transcript);
}

static void play(const char *mode, fuzz_bytes input, bool whole, pd_buffer *transcript)
{
    static const pd_http_header no_headers[] = {{0}};
    struct scene scene = {0};
    const pd_http_client_options options = {
        .http2 = strcmp(mode, "h2") == 0,
        .max_connections = 1,
        .idle_timeout_ms = FUZZ_NEVER_MS,
        .connect = start_connecting,
        .cancel = ignore,
        .user = &scene,
    };
    const pd_http_request request = {strcmp(mode, "HEAD") == 0 ? "HEAD" : "GET",
                                     "a.test",
                                     "/",
                                     no_headers,
                                     -1,
                                     .upgrade = strcmp(mode, "upgrade") == 0 ? "websocket" : NULL,
                                     .informed = on_informed};
    pd_http_client *client = pd_http_client_new(fuzz_loop(), &options);
    scene.call = pd_http_call_start(client, &request);
    pd_stream_watch(scene.call->body, gather, &scene);
    fuzz_settle();

    pd_stream *server, *line;
    pd_stream_pair(fuzz_loop(), &server, &line);
    pd_http_connected(scene.attempt, pd_socket_over(line, NULL, ignore, NULL), options.http2, 1);
    pd_autobuffer pd_buffer sent = {0};
    fuzz_converse(server, input, whole, &sent);
    note(&scene, &request, transcript);
    pd_stream_close(server, NULL);
    pd_http_call_free(scene.call);
    pd_http_client_free(client);
    pd_buffer_done(&scene.body);
    fuzz_settle();
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    const char *mode = fuzz_line(&input, arena);
    pd_autobuffer pd_buffer whole = {0}, cut = {0};
    play(mode, input, true, &whole);
    play(mode, input, false, &cut);
    require(strcmp(mode, "h2") == 0 || fuzz_equal(fuzz_view(&whole), fuzz_view(&cut)));
    return cut.length > 0;
}

FUZZ_PART("http_client", fuzz_one)
