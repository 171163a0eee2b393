#include "common/bulk/bulk.h"

#include <inttypes.h>

#include "common/base/random.h"
#include "common/message/message.h"
#include "paddock/v1/files.methods.h"

PD_DEFINE_CLEANUP(pd_stream, pd_stream_cancel)

static void end_turn(void *user)
{
    (void)user;
}

static int await_news(pd_stream *call, const pd_bulk *job, pd_error *err)
{
    if (job->check(job->user, err) < 0)
        return -1;
    pd_loop_turn(pd_stream_loop(call));
    return 0;
}

/* Returns 1 for a message, and 0 at the end of a call that has succeeded. */
static int receive(pd_stream *call, const pd_bulk *job, const pd_method *method, pd_arena *arena,
                   void *response, pd_error *err)
{
    for (;;) {
        pd_stream_event event = pd_stream_receive(call, method->response, arena, response);
        if (event == PD_STREAM_MESSAGE)
            return 1;
        if (event == PD_STREAM_CLOSED)
            return pd_stream_status(call)->code ? pd_fail_with(err, pd_stream_status(call)) : 0;
        if (await_news(call, job, err) < 0)
            return -1;
    }
}

static int send_filler(pd_stream *call, const pd_bulk *job, pd_error *err)
{
    pd_autofree uint8_t *chunk = pd_alloc(PD_CHUNK_SIZE);
    pd_random_bytes(chunk, PD_CHUNK_SIZE);
    Paddock__V1__WriteFileRequest request = PADDOCK__V1__WRITE_FILE_REQUEST__INIT;
    for (uint64_t left = job->bytes; !request.last && !pd_stream_status(call);) {
        request.data = (ProtobufCBinaryData){PD_MIN(left, PD_CHUNK_SIZE), chunk};
        left -= request.data.len;
        request.last = left == 0;
        pd_stream_send(call, &request.base);
        while (!pd_stream_writable(call))
            if (await_news(call, job, err) < 0)
                return -1;
    }
    pd_stream_end(call);
    return 0;
}

int pd_bulk_write(pd_stream *call, const pd_bulk *job, pd_error *err)
{
    pd_auto(pd_stream) pd_stream *stream = call;
    Paddock__V1__WriteFileRequest__Target target = PADDOCK__V1__WRITE_FILE_REQUEST__TARGET__INIT;
    target.path = pd_bytes_of(job->path);
    Paddock__V1__WriteFileRequest first = PADDOCK__V1__WRITE_FILE_REQUEST__INIT;
    first.sandbox_id = (char *)job->sandbox_id;
    first.target = &target;
    pd_stream_watch(stream, end_turn, NULL);
    pd_stream_send(stream, &first.base);
    if (send_filler(stream, job, err) < 0)
        return -1;

    pd_autoarena pd_arena arena = {0};
    Paddock__V1__WriteFileResponse *response;
    int result = receive(stream, job, &pd_method_write_file, &arena, &response, err);
    if (result == 0)
        return pd_fail(err, PD_INTERNAL, "the guest did not confirm %s", job->path);
    /* A call that is dropped before its end would count as cancelled. */
    while (result > 0)
        result = receive(stream, job, &pd_method_write_file, &arena, &response, err);
    return result;
}

int pd_bulk_read(pd_stream *call, const pd_bulk *job, pd_error *err)
{
    pd_auto(pd_stream) pd_stream *stream = call;
    Paddock__V1__ReadFileRequest request = PADDOCK__V1__READ_FILE_REQUEST__INIT;
    request.sandbox_id = (char *)job->sandbox_id;
    request.path = pd_bytes_of(job->path);
    request.length = job->bytes;
    pd_stream_watch(stream, end_turn, NULL);
    pd_stream_send(stream, &request.base);
    pd_stream_end(stream);

    uint64_t total = 0;
    for (int result = 1; result > 0;) {
        pd_autoarena pd_arena arena = {0};
        Paddock__V1__ReadFileResponse *response = NULL;
        if ((result = receive(stream, job, &pd_method_read_file, &arena, &response, err)) < 0)
            return -1;
        total += result > 0 ? response->data.len : 0;
    }
    if (total != job->bytes)
        return pd_fail(err, PD_DATA_LOSS, "%s gave %" PRIu64 " bytes of %" PRIu64, job->path, total,
                       job->bytes);
    return 0;
}
