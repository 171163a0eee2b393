#include "tests/fuzz/support/wire.h"

#include <poll.h>

enum { MAX_TURNS = 100000 };

pd_loop *fuzz_loop(void)
{
    static pd_loop *loop;
    if (!loop)
        loop = pd_loop_new();
    return loop;
}

static bool has_work(uv_loop_t *loop)
{
    struct pollfd events = {.fd = uv_backend_fd(loop), .events = POLLIN};
    return uv_backend_timeout(loop) == 0 || poll(&events, 1, 0) > 0;
}

void fuzz_settle(void)
{
    uv_loop_t *loop = pd_loop_uv(fuzz_loop());
    int turns = 0;
    do {
        require(++turns < MAX_TURNS);
        uv_run(loop, UV_RUN_NOWAIT);
    } while (has_work(loop));
}

static void drain(pd_stream *peer, pd_buffer *output)
{
    for (bool more = true; more;) {
        fuzz_settle();
        pd_autobuffer pd_buffer bytes = {0};
        for (more = false; pd_stream_receive_bytes(peer, &bytes) == PD_STREAM_MESSAGE; more = true)
            pd_buffer_append(output, bytes.data, bytes.length);
    }
}

void fuzz_converse(pd_stream *peer, fuzz_bytes input, bool whole, pd_buffer *output)
{
    drain(peer, output);
    while (input.length > 0) {
        pd_buffer piece = fuzz_buffer(fuzz_piece(&input, whole));
        pd_stream_send_bytes(peer, &piece);
        drain(peer, output);
    }
    pd_stream_end(peer);
    drain(peer, output);
}

static void ignore(void *user)
{
    (void)user;
}

void fuzz_serve_http(pd_http_handler *handler, void *user, fuzz_bytes input, bool whole,
                     pd_buffer *output)
{
    const pd_http_server_options options = {
        .max_connections = 1,
        .head_timeout_ms = FUZZ_NEVER_MS,
        .idle_timeout_ms = FUZZ_NEVER_MS,
        .send_timeout_ms = FUZZ_NEVER_MS,
        .gather_timeout_ms = FUZZ_NEVER_MS,
        .max_gathered = 16 * PD_MIB,
        .max_unsent = 16 * PD_MIB,
        .handler = handler,
    };
    pd_http_server *server = pd_http_server_new(fuzz_loop(), &options, NULL);
    pd_stream *client, *served;
    pd_stream_pair(fuzz_loop(), &client, &served);
    pd_http_serve(server, pd_socket_over(served, NULL, ignore, NULL), false, ignore, user);
    fuzz_converse(client, input, whole, output);
    pd_stream_cancel(client);
    fuzz_settle();
    pd_http_server_free(server);
    fuzz_settle();
}

void fuzz_require_fields(const pd_http_header *fields, pd_buffer *transcript)
{
    for (; fields && fields->name; fields++) {
        require(pd_http_is_name(fields->name) && !strpbrk(fields->value, "\r\n"));
        if (transcript)
            pd_buffer_printf(transcript, "%s: %s\n", fields->name, fields->value);
    }
}
