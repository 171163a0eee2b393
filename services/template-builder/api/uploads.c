/* The calls on uploads. */
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/message/time.h"
#include "services/template-builder/api/call.h"
#include "services/template-builder/policy/names.h"
#include "services/template-builder/work/crew.h"
#include "services/template-builder/work/upload.h"

#define CLIENT_PATIENCE_MS 60000
enum { UPLOADS_OF_TENANT = UPLOAD_THREADS / 2 };

typedef Paddock__V1__WriteUploadRequest WriteRequest;

struct writing {
    struct api *api;
    char *tenant_id;
    pd_stream *stream;
    pd_blocking *client;
};

static Paddock__V1__Upload *describe(const struct builder *builder, const struct upload *upload,
                                     pd_arena *arena)
{
    Paddock__V1__Upload *message = pd_message_new(arena, &paddock__v1__upload__descriptor);
    message->key = (char *)upload->key;
    message->digest = (char *)upload->digest;
    message->size = upload->size;
    message->expire_time =
        pd_timestamp_new(arena, pd_wall_us() + builder->settings->keep.upload_ms * 1000);
    return message;
}

static int get_upload(pd_rpc_context *context, const Paddock__V1__GetUploadRequest *request,
                      Paddock__V1__GetUploadResponse *response, pd_error *err)
{
    struct call call;
    struct upload upload;
    if (call_begin(context, &call, err) < 0 || upload_key_check(request->key, err) < 0 ||
        uploads_use(&call.scope, request->key, &upload, err) < 0)
        return -1;
    response->upload = describe(call.builder, &upload, context->arena);
    return 0;
}

static int check_first(const struct builder *builder, const WriteRequest *first, pd_error *err)
{
    const struct builder_settings *settings = builder->settings;
    uint64_t max_mib = PD_MIN(settings->max_upload_mib, settings->keep.upload_total_mib);
    if (first->size == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the first message must give the upload's size");
    if (first->size > max_mib * PD_MIB)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "an upload of %ju bytes is over the limit of %ju MiB",
                       (uintmax_t)first->size, (uintmax_t)max_mib);
    return *first->key ? upload_key_check(first->key, err) : 0;
}

static int take_rest(pd_blocking *client, upload_writer *writer, pd_error *err)
{
    for (;;) {
        pd_autoarena pd_arena arena = {0};
        WriteRequest *request;
        int received =
            pd_blocking_receive(client, pd_method_write_upload.request, &arena, &request, err);
        if (received <= 0)
            return received;
        if (upload_add(writer, request->data.data, request->data.len, err) < 0)
            return -1;
    }
}

static int store_and_answer(struct job *job, pd_blocking *client, const WriteRequest *first,
                            pd_error *err)
{
    pd_auto(upload_writer) upload_writer *writer = upload_begin(job, first->size, err);
    struct upload upload;
    if (!writer || upload_add(writer, first->data.data, first->data.len, err) < 0 ||
        take_rest(client, writer, err) < 0 || upload_commit(writer, first->key, &upload, err) < 0)
        return -1;
    Paddock__V1__WriteUploadResponse response = PADDOCK__V1__WRITE_UPLOAD_RESPONSE__INIT;
    response.upload = describe(job->builder, &upload, &job->arena);
    return pd_blocking_send(client, &response.base, err);
}

static int serve(const struct writing *writing, pd_error *err)
{
    struct builder *builder = writing->api->builder;
    pd_autoarena pd_arena arena = {0};
    WriteRequest *first;
    int received =
        pd_blocking_receive(writing->client, pd_method_write_upload.request, &arena, &first, err);
    if (received == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the call ended without a request");
    if (received < 0 || check_first(builder, first, err) < 0)
        return -1;
    struct job *job = job_begin(builder, writing->tenant_id, err);
    if (!job)
        return -1;
    int result = store_and_answer(job, writing->client, first, err);
    job_drop(job);
    return result;
}

static void run_writing(void *user)
{
    struct writing *writing = user;
    const struct builder *builder = writing->api->builder;
    const pd_blocking_options options = {builder->service->loop, CLIENT_PATIENCE_MS,
                                         &builder->stopping};
    writing->client = pd_blocking_accept(&options, writing->stream);
    pd_error err;
    pd_blocking_close(writing->client, serve(writing, &err) < 0 ? &err : NULL);
}

static void end_writing(void *user)
{
    pd_autofree struct writing *writing = user;
    streams_remove(&writing->api->uploads, writing->tenant_id);
    free(writing->tenant_id);
}

static void write_upload(pd_rpc_context *context, pd_stream *stream)
{
    struct api *api = context->user;
    pd_caller caller;
    pd_error err;
    if (pd_caller_of(context, &caller, &err) < 0 ||
        streams_add(&api->uploads, caller.tenant_id, UPLOADS_OF_TENANT, "uploads", &err) < 0) {
        pd_stream_close(stream, &err);
        return;
    }
    struct writing *writing = pd_new(struct writing);
    *writing = (struct writing){api, pd_strdup(caller.tenant_id), stream};
    crew_submit(api->builder->crew, LANE_UPLOADS, writing->tenant_id, run_writing, end_writing,
                writing);
}

void uploads_route(pd_template_service_handlers *handlers)
{
    handlers->get_upload = get_upload;
    handlers->write_upload = write_upload;
}
