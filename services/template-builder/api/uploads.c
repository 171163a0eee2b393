/* The calls on uploads. */
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/time.h"
#include "services/template-builder/api/call.h"
#include "services/template-builder/policy/names.h"
#include "services/template-builder/work/crew.h"
#include "services/template-builder/work/upload.h"

#define CLIENT_PATIENCE_MS 60000
#define TOKEN_LIFETIME_MS 3600000
/* A token's holder has a key id of the form upload:<key>. No API key's id has a colon. */
#define HOLDER_PREFIX "upload:"
/* The rest wait for their turn: E2B's JavaScript SDK sends all of a build's at once, and repeats
 * none. */
enum { RUNNING_OF_TENANT = UPLOAD_THREADS / 2, UPLOADS_OF_TENANT = 256 };

typedef Paddock__V1__WriteUploadRequest WriteRequest;

struct writing {
    pd_list link; /* only while it waits */
    struct api *api;
    char *tenant_id;
    char *only_key; /* for a token's holder; else NULL */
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

static int create_token(pd_rpc_context *context,
                        const Paddock__V1__CreateUploadTokenRequest *request,
                        Paddock__V1__CreateUploadTokenResponse *response, pd_error *err)
{
    int64_t lifetime_ms = request->lifetime ? pd_duration_ms(request->lifetime) : TOKEN_LIFETIME_MS;
    if (lifetime_ms <= 0 || lifetime_ms > TOKEN_LIFETIME_MS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "lifetime must be more than 0 and at most 1 h");
    struct call call;
    struct upload_secret secret;
    if (call_begin(context, &call, err) < 0 || upload_key_check(request->key, err) < 0 ||
        uploads_ensure_secret(&call.scope, &secret, err) < 0)
        return -1;
    int64_t expire_ms = pd_wall_ms() + lifetime_ms;
    const struct upload_claim claim = {call.scope.tenant_id, request->key, (uint64_t)expire_ms};
    response->token = upload_token_sign(&secret, &claim, context->arena);
    response->expire_time = pd_timestamp_new(context->arena, expire_ms * 1000);
    struct upload upload;
    if (uploads_use(&call.scope, request->key, &upload, err) < 0)
        return pd_error_is(err, PD_REASON_UPLOAD_NOT_FOUND) ? 0 : -1;
    response->upload = describe(call.builder, &upload, context->arena);
    return 0;
}

int uploads_resolve_token(pd_rpc_context *context,
                          const Paddock__Internal__V1__ResolveUploadTokenRequest *request,
                          Paddock__Internal__V1__ResolveUploadTokenResponse *response,
                          pd_error *err)
{
    const struct builder *builder = context->user;
    pd_arena *arena = context->arena;
    struct upload_claim claim;
    if (upload_token_read(request->token, arena, &claim, err) < 0)
        return -1;
    struct upload_secret secret;
    int found =
        uploads_find_secret(&(struct scope){builder->db, claim.tenant_id, arena}, &secret, err);
    if (found < 0 ||
        upload_token_check(request->token, &claim, found ? &secret : NULL, pd_wall_ms(), err) < 0)
        return -1;
    response->key = pd_message_new(arena, &paddock__internal__v1__resolve_key_response__descriptor);
    response->key->tenant_id = (char *)claim.tenant_id;
    response->key->key_id = pd_arena_format(arena, HOLDER_PREFIX "%s", claim.key);
    response->key->role = PADDOCK__V1__ROLE__ROLE_MEMBER;
    return 0;
}

static int check_first(const struct writing *writing, const WriteRequest *first, pd_error *err)
{
    const struct builder_settings *settings = writing->api->builder->settings;
    if (writing->only_key && !pd_text_equal(first->key, writing->only_key))
        return pd_fail(err, PD_PERMISSION_DENIED, "the upload token is for the key '%s' alone",
                       writing->only_key);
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
    if (received < 0 || check_first(writing, first, err) < 0)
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

static pd_callback end_writing;

static void begin_writing(struct writing *writing)
{
    crew_submit(writing->api->builder->crew, LANE_UPLOADS, writing->tenant_id, run_writing,
                end_writing, writing);
}

static void begin_next(struct api *api, const char *tenant_id)
{
    PD_LIST_EACH (node, &api->waiting_uploads) {
        struct writing *writing = PD_CONTAINER(node, struct writing, link);
        if (pd_text_equal(writing->tenant_id, tenant_id)) {
            pd_list_remove(node);
            begin_writing(writing);
            return;
        }
    }
}

static void end_writing(void *user)
{
    pd_autofree struct writing *writing = user;
    streams_remove(&writing->api->uploads, writing->tenant_id);
    begin_next(writing->api, writing->tenant_id);
    free(writing->tenant_id);
    free(writing->only_key);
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
    const char *only_key = pd_text_after(caller.key_id, HOLDER_PREFIX);
    *writing = (struct writing){.api = api,
                                .tenant_id = pd_strdup(caller.tenant_id),
                                .only_key = only_key ? pd_strdup(only_key) : NULL,
                                .stream = stream};
    const size_t *open = pd_map_get(&api->uploads, caller.tenant_id);
    if (*open > RUNNING_OF_TENANT)
        pd_list_append(&api->waiting_uploads, &writing->link);
    else
        begin_writing(writing);
}

void uploads_route(pd_template_service_handlers *handlers)
{
    handlers->get_upload = get_upload;
    handlers->create_upload_token = create_token;
    handlers->write_upload = write_upload;
}
