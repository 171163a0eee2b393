#include "services/api-gateway/e2b/control/volume_content.h"

#include "common/base/text.h"
#include "common/message/message.h"
#include "common/token/volume_token.h"
#include "paddock/v1/volumes.methods.h"
#include "services/api-gateway/e2b/control/query.h"
#include "services/api-gateway/e2b/control/volume_forms.h"
#include "services/api-gateway/e2b/relayed.h"
#include "services/api-gateway/e2b/streamed.h"

static const char *const path_alone[] = {"path", NULL};
static const char *const for_listing[] = {"path", "depth", NULL};
static const char *const for_making[] = {"path", "uid", "gid", "mode", "force", NULL};

/* Every route starts with this. */
static int begin(struct e2b_call *call, const char *const *parameters, pd_error *err)
{
    call->dialect = E2B_VOLUME_CONTENT;
    call->credentials.secret = pd_http_bearer_token(call->exchange);
    if (!pd_volume_token_well_formed(call->credentials.secret))
        return pd_fail(err, PD_UNAUTHENTICATED,
                       "send the volume's token as 'Authorization: Bearer " PD_VOLUME_TOKEN_PREFIX
                       "...'; it comes with the volume, except to a read-only key");
    if (pd_text_empty(pd_url_query_get(&call->query, "path")))
        return pd_fail(err, PD_INVALID_ARGUMENT, "path is missing; the volume's root is /");
    return e2b_check_query(&call->query, parameters, err);
}

static ProtobufCBinaryData path_of(const struct e2b_call *call)
{
    return pd_bytes_of(pd_url_query_get(&call->query, "path"));
}

static void reply_found(struct e2b_call *call, const void *response)
{
    const Paddock__V1__StatVolumeFileResponse *found = response;
    e2b_reply(call, 200, e2b_describe_volume_file(found->file));
}

static int get_info(struct e2b_call *call, pd_error *err)
{
    if (begin(call, path_alone, err) < 0)
        return -1;
    Paddock__V1__StatVolumeFileRequest request = PADDOCK__V1__STAT_VOLUME_FILE_REQUEST__INIT;
    request.volume = call->id;
    request.path = path_of(call);
    e2b_ask(call, &pd_method_stat_volume_file, &request.base, reply_found);
    return 0;
}

static void reply_changed(struct e2b_call *call, const void *response)
{
    const Paddock__V1__UpdateVolumeFileResponse *changed = response;
    e2b_reply(call, 200, e2b_describe_volume_file(changed->file));
}

static int apply_change(struct e2b_call *call, json_t *body, pd_error *err)
{
    Paddock__V1__UpdateVolumeFileRequest request = PADDOCK__V1__UPDATE_VOLUME_FILE_REQUEST__INIT;
    request.volume = call->id;
    request.path = path_of(call);
    if (!(request.metadata = e2b_read_file_change(body, call->arena, err)))
        return -1;
    e2b_ask(call, &pd_method_update_volume_file, &request.base, reply_changed);
    return 0;
}

static int change(struct e2b_call *call, pd_error *err)
{
    if (begin(call, path_alone, err) < 0)
        return -1;
    e2b_read_body(call, apply_change);
    return 0;
}

static int remove_path(struct e2b_call *call, pd_error *err)
{
    if (begin(call, path_alone, err) < 0)
        return -1;
    Paddock__V1__RemoveVolumeFileRequest request = PADDOCK__V1__REMOVE_VOLUME_FILE_REQUEST__INIT;
    request.volume = call->id;
    request.path = path_of(call);
    request.recursive = true;
    e2b_ask(call, &pd_method_remove_volume_file, &request.base, e2b_reply_done);
    return 0;
}

static void write_entries(const void *response, pd_buffer *out)
{
    const Paddock__V1__ListVolumeFilesResponse *batch = response;
    for (size_t i = 0; i < batch->n_files; i++) {
        pd_auto(json_t) json_t *entry = e2b_describe_volume_file(batch->files[i]);
        if (i > 0)
            pd_buffer_append_text(out, ",");
        pd_json_print(entry, 0, out);
    }
}

static const struct e2b_streamed entries = {
    .method = &pd_method_list_volume_files,
    .headers = (const pd_http_header[]){{"content-type", "application/json"}, {NULL}},
    .opening = "[",
    .separator = ",",
    .closing = "]",
    .write_piece = write_entries,
};

static int list_directory(struct e2b_call *call, pd_error *err)
{
    uint64_t depth = 1;
    if (begin(call, for_listing, err) < 0 ||
        e2b_read_number(&call->query, "depth", UINT32_MAX, &depth, err) < 0)
        return -1;
    Paddock__V1__ListVolumeFilesRequest request = PADDOCK__V1__LIST_VOLUME_FILES_REQUEST__INIT;
    request.volume = call->id;
    request.path = path_of(call);
    request.depth = (uint32_t)depth;
    e2b_stream_reply(call, &entries, &request.base);
    return 0;
}

static void reply_made(struct e2b_call *call, const void *response)
{
    const Paddock__V1__MakeVolumeDirectoryResponse *made = response;
    const struct e2b_new_file *directory = call->kept;
    if (made->created || directory->force)
        e2b_reply(call, 201, e2b_describe_volume_file(made->file));
    else
        e2b_fail(call, &(pd_error){PD_ALREADY_EXISTS,
                                   .message = "the directory exists already; force allows that"});
}

static int make_directory(struct e2b_call *call, pd_error *err)
{
    struct e2b_new_file *directory = call->kept = pd_arena_new(call->arena, struct e2b_new_file);
    if (begin(call, for_making, err) < 0 ||
        e2b_read_new_file(&call->query, call->arena, directory, err) < 0)
        return -1;
    Paddock__V1__MakeVolumeDirectoryRequest request =
        PADDOCK__V1__MAKE_VOLUME_DIRECTORY_REQUEST__INIT;
    request.volume = call->id;
    request.path = path_of(call);
    request.metadata = directory->metadata;
    request.require_parent = !directory->force;
    request.idempotency_key = e2b_idempotency_key(call);
    e2b_ask(call, &pd_method_make_volume_directory, &request.base, reply_made);
    return 0;
}

static void write_data(const void *response, pd_buffer *out)
{
    const Paddock__V1__ReadVolumeFileResponse *piece = response;
    pd_buffer_append(out, piece->data.data, piece->data.len);
}

static const struct e2b_streamed contents = {
    .method = &pd_method_read_volume_file,
    .headers = e2b_download_headers,
    .write_piece = write_data,
};

static int download(struct e2b_call *call, pd_error *err)
{
    if (begin(call, path_alone, err) < 0)
        return -1;
    Paddock__V1__ReadVolumeFileRequest request = PADDOCK__V1__READ_VOLUME_FILE_REQUEST__INIT;
    request.volume = call->id;
    request.path = path_of(call);
    e2b_stream_reply(call, &contents, &request.base);
    return 0;
}

static void send_data(pd_stream *write, ProtobufCBinaryData data, bool last)
{
    Paddock__V1__WriteVolumeFileRequest request = PADDOCK__V1__WRITE_VOLUME_FILE_REQUEST__INIT;
    request.data = data;
    request.last = last;
    pd_stream_send(write, &request.base);
}

static void reply_written(struct e2b_call *call, const void *response)
{
    const Paddock__V1__WriteVolumeFileResponse *written = response;
    e2b_reply(call, 201, e2b_describe_volume_file(written->file));
}

static int upload(struct e2b_call *call, pd_error *err)
{
    static const struct e2b_relayed form = {&pd_method_write_volume_file, send_data, reply_written};
    struct e2b_new_file file;
    if (begin(call, for_making, err) < 0 ||
        e2b_read_new_file(&call->query, call->arena, &file, err) < 0)
        return -1;
    Paddock__V1__WriteVolumeFileRequest__Target target =
        PADDOCK__V1__WRITE_VOLUME_FILE_REQUEST__TARGET__INIT;
    target.path = path_of(call);
    target.metadata = file.metadata;
    target.exclusive = target.require_parent = !file.force;
    target.idempotency_key = e2b_idempotency_key(call);
    Paddock__V1__WriteVolumeFileRequest first = PADDOCK__V1__WRITE_VOLUME_FILE_REQUEST__INIT;
    first.volume = call->id;
    first.target = &target;
    return e2b_relay_body(call, &form, &first.base, err);
}

const struct e2b_route e2b_volume_content_routes[] = {
    {"GET", "/volumecontent/?*/path", .serve = get_info},
    {"PATCH", "/volumecontent/?*/path", .serve = change},
    {"DELETE", "/volumecontent/?*/path", .serve = remove_path},
    {"GET", "/volumecontent/?*/dir", .serve = list_directory},
    {"POST", "/volumecontent/?*/dir", .serve = make_directory},
    {"GET", "/volumecontent/?*/file", .serve = download},
    {"PUT", "/volumecontent/?*/file", .serve = upload},
    {NULL},
};
