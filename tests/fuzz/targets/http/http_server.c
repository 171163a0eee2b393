/* All that a client sends on one connection, in HTTP/1.1 or HTTP/2. What a handler is given must be
 * safe to pass on, and must not depend on where the bytes were cut. */
#include <stdlib.h>

#include "tests/fuzz/support/wire.h"

struct visit {
    pd_buffer transcript; /* of the requests that came whole */
    bool http2;
};

struct request {
    struct visit *visit;
    pd_http_exchange *exchange;
    pd_buffer body;
};

static void require_word(const char *text)
{
    require(fuzz_is_one_line(text) && !strpbrk(text, " \t"));
}

static void note(const struct request *request)
{
    const pd_http_exchange *exchange = request->exchange;
    pd_buffer *transcript = &request->visit->transcript;
    require(exchange->content_length < 0 ||
            (uint64_t)exchange->content_length == request->body.length);
    require(exchange->has_body || request->body.length == 0);
    pd_buffer_printf(transcript, "%s %s %s?%s\n", exchange->method, exchange->authority,
                     exchange->path, exchange->query);
    fuzz_require_fields(exchange->headers, transcript);
    pd_buffer_append(transcript, request->body.data, request->body.length);
    fuzz_require_fields(exchange->trailers, transcript);
}

static void answer(const struct request *request)
{
    pd_http_exchange *exchange = request->exchange;
    pd_buffer echo = fuzz_buffer(fuzz_view(&request->body));
    if (exchange->upgrade) {
        pd_http_switch(exchange, "echo");
    } else {
        pd_http_add_header(exchange, "location", exchange->path);
        pd_http_respond(exchange, 200, *exchange->query ? -1 : (int64_t)echo.length);
        pd_http_add_trailer(exchange, "query", exchange->query);
    }
    pd_stream_send_bytes(exchange->body, &echo);
    pd_http_finish(exchange);
}

static void gather(void *user)
{
    struct request *request = user;
    bool complete = false;
    pd_error err = {0};
    if (pd_http_collect(request->exchange, PD_MIB, &request->body, &complete, &err) < 0) {
        fuzz_refused(&err);
        pd_http_abort(request->exchange);
    } else if (complete) {
        note(request);
        answer(request);
    } else {
        return;
    }
    pd_buffer_done(&request->body);
    free(request);
}

static void handle(void *user, pd_http_exchange *exchange)
{
    require(pd_http_is_token(exchange->method) && *exchange->path == '/');
    require_word(exchange->path);
    require_word(exchange->query);
    require(!strpbrk(exchange->authority, "\r\n"));
    fuzz_require_fields(exchange->headers, NULL);
    require(exchange->content_length < 0 || !pd_http_header_value(exchange, "transfer-encoding"));
    struct request *request = pd_new(struct request);
    *request = (struct request){user, exchange};
    request->visit->http2 = exchange->http2;
    pd_stream_watch(exchange->body, gather, request);
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    (void)arena;
    struct visit whole = {0}, cut = {0};
    pd_autobuffer pd_buffer output = {0};
    fuzz_serve_http(handle, &whole, input, true, &output);
    fuzz_serve_http(handle, &cut, input, false, &output);
    pd_autobuffer pd_buffer first = whole.transcript, second = cut.transcript;
    /* In HTTP/2, a later frame may end a request that has not been answered yet. */
    require(whole.http2 || cut.http2 || fuzz_equal(fuzz_view(&first), fuzz_view(&second)));
    return second.length > 0;
}

FUZZ_PART("http_server", fuzz_one)
