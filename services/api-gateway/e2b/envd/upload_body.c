#include "services/api-gateway/e2b/envd/upload_body.h"

/* Adds to `plain`. The event is PD_STREAM_MESSAGE if it is worth looking again. */
static int refill(struct upload_body *body, pd_stream_event *event, pd_error *err)
{
    size_t before = body->plain.length;
    if (body->gunzip &&
        gunzip_run(body->gunzip, &body->compressed, PD_CHUNK_SIZE, &body->plain, err) < 0)
        return -1;
    *event = PD_STREAM_MESSAGE;
    if (body->plain.length > before)
        return 0;

    pd_autobuffer pd_buffer bytes = {0};
    *event = pd_stream_receive_bytes(body->source, &bytes);
    pd_buffer_append(body->gunzip ? &body->compressed : &body->plain, bytes.data, bytes.length);
    if (*event == PD_STREAM_CLOSED)
        return pd_fail(err, PD_CANCELLED, "the upload was broken off");
    return 0;
}

static int parse(struct upload_body *body, enum multipart_event *event, pd_buffer *value,
                 pd_error *err)
{
    if (body->multipart)
        return multipart_next(body->multipart, &body->plain, event, value, err);
    if (!body->begun) {
        body->begun = true;
        *event = MULTIPART_BEGIN;
        return 0;
    }
    *event = body->plain.length ? MULTIPART_DATA : MULTIPART_WAIT;
    pd_buffer_append(value, body->plain.data, body->plain.length);
    pd_buffer_truncate(&body->plain, 0);
    return 0;
}

static int finish(struct upload_body *body, enum multipart_event *event, pd_error *err)
{
    if ((body->gunzip && gunzip_check_end(body->gunzip, err) < 0) ||
        (body->multipart && multipart_check_end(body->multipart, err) < 0))
        return -1;
    body->finished = true;
    *event = body->multipart ? MULTIPART_WAIT : MULTIPART_END;
    return 0;
}

int upload_body_next(struct upload_body *body, enum multipart_event *event, pd_buffer *value,
                     pd_error *err)
{
    *event = MULTIPART_WAIT;
    pd_stream_event input = body->finished ? PD_STREAM_WAIT : PD_STREAM_MESSAGE;
    while (input == PD_STREAM_MESSAGE) {
        if (parse(body, event, value, err) < 0)
            return -1;
        if (*event != MULTIPART_WAIT)
            return 0;
        if (refill(body, &input, err) < 0)
            return -1;
    }
    return input == PD_STREAM_END ? finish(body, event, err) : 0;
}

void upload_body_done(struct upload_body *body)
{
    gunzip_free(body->gunzip);
    multipart_free(body->multipart);
    pd_buffer_done(&body->compressed);
    pd_buffer_done(&body->plain);
}
