#include "services/egress-gateway/credentials/aws/body.h"

#include <stdlib.h>

#include "services/egress-gateway/credentials/aws/chunks.h"

struct aws_body {
    pd_stream *source; /* NULL once it is not to be read any more */
    pd_stream *sink;   /* our end of the stream that takes its place */
    pd_loop *loop;
    pd_buffer pending;
    size_t ready; /* of those bytes, how many may be sent */
    size_t counted;
    size_t *sandbox_bytes;

    aws_body_gathered *gathered;
    void *user;
    char hash[SIGV4_HEX_LENGTH + 1];
    int64_t length;
    chunk_signer signer;
};

static int fail_too_large(pd_error *err)
{
    return pd_fail(err, PD_INVALID_ARGUMENT,
                   "to sign this body or chunk, the gateway would have to hold more than %zu MiB; "
                   "send its hash in x-amz-content-sha256, or send smaller parts",
                   MAX_HELD_BODY_BYTES / PD_MIB);
}

static void recount(aws_body *body)
{
    *body->sandbox_bytes += body->pending.length - body->counted;
    body->counted = body->pending.length;
}

/* Adds the next piece to `pending`, if there is one. */
static int receive(aws_body *body, pd_stream_event *event, pd_error *err)
{
    pd_autobuffer pd_buffer piece = {0};
    *event = pd_stream_receive_bytes(body->source, &piece);
    if (*event == PD_STREAM_CLOSED)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the request's body was broken off");
    if (*event == PD_STREAM_END)
        body->source = NULL;
    pd_buffer_append(&body->pending, piece.data, piece.length);
    recount(body);
    if (body->pending.length > MAX_HELD_BODY_BYTES)
        return fail_too_large(err);
    if (piece.length && *body->sandbox_bytes > MAX_HELD_SANDBOX_BYTES)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                       "the sandbox has more than %zu MiB of requests waiting to be signed; send "
                       "fewer at once",
                       MAX_HELD_SANDBOX_BYTES / PD_MIB);
    return 0;
}

static void gather(void *user)
{
    aws_body *body = user;
    pd_stream_event event = PD_STREAM_WAIT;
    pd_error err;
    do {
        if (body->source && receive(body, &event, &err) < 0) {
            aws_body_stop(body, &err);
            body->gathered(body->user, &err);
            return;
        }
    } while (event == PD_STREAM_MESSAGE);
    if (event != PD_STREAM_END)
        return;
    sigv4_hash(body->pending.data, body->pending.length, body->hash);
    body->ready = body->pending.length;
    body->length = (int64_t)body->pending.length;
    body->gathered(body->user, NULL);
}

/* Reads until there is something to send, or nothing more to read for now. */
static int sign_more(aws_body *body, pd_error *err)
{
    for (pd_stream_event event = PD_STREAM_MESSAGE; event == PD_STREAM_MESSAGE;) {
        if (chunks_sign_next(&body->signer, &body->pending, &body->ready, err) < 0)
            return -1;
        if (body->ready)
            return 0;
        if (receive(body, &event, err) < 0)
            return -1;
    }
    if (body->source)
        return 0;
    body->ready = body->pending.length;
    return chunks_sign_rest(&body->signer, &body->pending, err);
}

static void send_some(aws_body *body)
{
    size_t count = PD_MIN(body->ready, PD_CHUNK_SIZE);
    pd_buffer piece = {0};
    pd_buffer_append(&piece, body->pending.data, count);
    pd_stream_send_bytes(body->sink, &piece);
    pd_buffer_consume(&body->pending, count);
    body->ready -= count;
}

static void release(aws_body *body)
{
    body->source = NULL;
    body->ready = 0;
    pd_buffer_done(&body->pending);
    recount(body);
    sigv4_chain_wipe(&body->signer.chain);
}

static void relay(void *user)
{
    aws_body *body = user;
    /* Whoever has closed the other end has closed the source too. */
    if (!body->sink || pd_stream_status(body->sink)) {
        release(body);
        return;
    }
    pd_error err;
    while (pd_stream_writable(body->sink)) {
        if (!body->ready && body->source && sign_more(body, &err) < 0) {
            aws_body_stop(body, &err);
            return;
        }
        if (!body->ready)
            break;
        send_some(body);
    }
    if (!body->ready && !body->source) {
        pd_stream_end(body->sink);
        release(body);
    }
}

aws_body *aws_body_gather(const outgoing *request, size_t *sandbox_bytes,
                          aws_body_gathered *gathered, void *user, pd_error *err)
{
    if (request->content_length > (int64_t)MAX_HELD_BODY_BYTES) {
        fail_too_large(err);
        return NULL;
    }
    aws_body *body = pd_new(aws_body);
    *body = (aws_body){request->body, .sandbox_bytes = sandbox_bytes, .gathered = gathered,
                       .user = user};
    pd_stream_watch(body->source, gather, body);
    body->loop = pd_stream_loop(request->body);
    return body;
}

const char *aws_body_hash(const aws_body *body)
{
    return body->hash;
}

int64_t aws_body_length(const aws_body *body)
{
    return body->length;
}

aws_body *aws_body_sign_chunks(pd_stream *source, const sigv4_chain *chain, bool signs_trailer,
                               size_t *sandbox_bytes)
{
    aws_body *body = pd_new(aws_body);
    *body = (aws_body){source, .sandbox_bytes = sandbox_bytes, .signer = {*chain, signs_trailer}};
    body->loop = pd_stream_loop(source);
    return body;
}

pd_stream *aws_body_open(aws_body *body)
{
    pd_stream *replacement;
    pd_stream_pair(body->loop, &body->sink, &replacement);
    pd_stream_watch(body->sink, relay, body);
    if (body->source)
        pd_stream_watch(body->source, relay, body);
    return replacement;
}

void aws_body_stop(aws_body *body, const pd_error *cause)
{
    if (!body)
        return;
    pd_stream_close(pd_take(body->sink), cause);
    release(body);
}

void aws_body_free(aws_body *body)
{
    if (!body)
        return;
    pd_stream_cancel(body->sink);
    release(body);
    free(body);
}
