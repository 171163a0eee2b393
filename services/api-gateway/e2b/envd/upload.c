#include "services/api-gateway/e2b/envd/upload.h"

#include <strings.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "paddock/v1/files.methods.h"
#include "services/api-gateway/e2b/envd/entry.h"
#include "services/api-gateway/e2b/envd/upload_body.h"

/* For what is kept of each file until the answer: its path, and its description. */
#define MAX_REMEMBERED (4 * PD_MIB)

struct upload {
    struct e2b_call *call;
    struct upload_body body;
    Paddock__V1__WriteFileRequest__Target target; /* of the file at hand */
    pd_stream *write;                             /* NULL until that file's first data or end */
    bool sent_last;
    pd_map paths;
    size_t paths_size;
    pd_buffer answer; /* a JSON list, not yet closed */
};

static void wake(void *user);

static int begin_file(struct upload *upload, const char *filename, pd_error *err)
{
    const char *path = pd_url_query_get(&upload->call->query, "path");
    if (pd_text_empty(path))
        path = filename;
    if (!*path)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the file has no path; give the query parameter `path`, or a filename");
    if (pd_map_put(&upload->paths, path, upload))
        return pd_fail(err, PD_INVALID_ARGUMENT, "the upload has more than one file for '%.400s'",
                       path);
    upload->target.path = pd_bytes_of(pd_arena_strdup(upload->call->arena, path));
    upload->paths_size += upload->target.path.len;
    if (upload->paths_size + upload->answer.length > MAX_REMEMBERED)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the upload has too many files; only the first %zu were written",
                       upload->paths.count - 1);
    return 0;
}

static void send_data(struct upload *upload, const pd_buffer *data, bool last)
{
    struct e2b_call *call = upload->call;
    Paddock__V1__WriteFileRequest request = PADDOCK__V1__WRITE_FILE_REQUEST__INIT;
    request.data = (ProtobufCBinaryData){data->length, data->data};
    request.last = last;
    if (!upload->write) {
        upload->write =
            dispatcher_open(call->dispatcher, &pd_method_write_file, &call->credentials, 0);
        pd_stream_watch(upload->write, wake, upload);
        request.sandbox_id = call->id;
        request.target = &upload->target;
    }
    pd_stream_send(upload->write, &request.base);
    upload->sent_last = last;
    if (last)
        pd_stream_end(upload->write);
}

static void describe(const Envd__Entry *entry, pd_buffer *answer)
{
    pd_auto(json_t) json_t *full = pd_json_from_message(&entry->base, 0);
    pd_auto(json_t) json_t *brief =
        json_pack("{ss ss ss sO*}", "name", entry->name, "path", entry->path, "type", "file",
                  "metadata", json_object_get(full, "metadata"));
    pd_buffer_append_text(answer, answer->length ? "," : "[");
    pd_json_print(brief, 0, answer);
}

/* For a write that has a status. */
static int end_file(struct upload *upload, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__WriteFileResponse *response;
    pd_stream_event event =
        pd_stream_receive(upload->write, pd_method_write_file.response, &arena, &response);
    const pd_error *status = pd_stream_status(upload->write);
    if (status->code != PD_OK)
        return pd_fail_with(err, status);
    if (!upload->sent_last || event != PD_STREAM_MESSAGE || !response->file)
        return pd_fail(err, PD_INTERNAL, "the sandbox did not confirm the write");
    describe(e2b_entry(response->file, &arena), &upload->answer);
    pd_stream_close(pd_take(upload->write), NULL);
    return 0;
}

/* Does all that can be done now. */
static int advance(struct upload *upload, pd_error *err)
{
    if (pd_stream_status(upload->body.source))
        return pd_fail(err, PD_CANCELLED, "the client has gone");
    if (upload->write && pd_stream_status(upload->write) && end_file(upload, err) < 0)
        return -1;
    while (!upload->write || (!upload->sent_last && pd_stream_writable(upload->write))) {
        pd_autobuffer pd_buffer value = {0};
        enum multipart_event event;
        if (upload_body_next(&upload->body, &event, &value, err) < 0)
            return -1;
        if (event == MULTIPART_WAIT)
            break;
        if (event != MULTIPART_BEGIN)
            send_data(upload, &value, event == MULTIPART_END);
        else if (begin_file(upload, pd_buffer_text(&value), err) < 0)
            return -1;
        if (upload->write && pd_stream_status(upload->write))
            break; /* it has a wake due */
    }
    if (upload->body.finished && upload->paths.count == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the form has no part named \"file\"");
    return 0;
}

static void wake(void *user)
{
    struct upload *upload = user;
    pd_error err;
    bool failed = advance(upload, &err) < 0;
    if (!failed && (upload->write || !upload->body.finished))
        return;

    pd_autobuffer pd_buffer answer = pd_buffer_take(&upload->answer);
    pd_buffer_append_text(&answer, "]");
    pd_stream_cancel(upload->write);
    upload_body_done(&upload->body);
    pd_map_done(&upload->paths, NULL);
    if (failed)
        e2b_fail(upload->call, &err);
    else
        pd_http_reply(upload->call->exchange, 200, "application/json", answer.data, answer.length);
}

static int open_body(const pd_http_exchange *exchange, struct upload_body *body, pd_error *err)
{
    const char *encoding = pd_http_header_value(exchange, "content-encoding");
    bool gzip = encoding && strcasecmp(encoding, "gzip") == 0;
    if (encoding && !gzip && strcasecmp(encoding, "identity") != 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "Content-Encoding must be gzip, or absent");
    if (pd_http_has_type(exchange, "multipart/form-data")) {
        body->multipart = multipart_new(pd_http_header_value(exchange, "content-type"), err);
        if (!body->multipart)
            return -1;
    } else if (!pd_http_has_type(exchange, "application/octet-stream")) {
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "Content-Type must be multipart/form-data or application/octet-stream");
    }
    body->gunzip = gzip ? gunzip_new() : NULL;
    body->source = exchange->body;
    return 0;
}

static void prepare_target(const struct e2b_call *call,
                           Paddock__V1__WriteFileRequest__Target *target)
{
    paddock__v1__write_file_request__target__init(target);
    target->user = call->user;
    target->in_place = true;
    for (const pd_http_header *header = call->exchange->headers; header->name; header++) {
        const char *key = pd_text_after(header->name, "x-metadata-");
        if (key)
            pd_message_put(&target->base, "attributes",
                           pd_arena_format(call->arena, E2B_METADATA_PREFIX "%s", key),
                           header->value, call->arena);
    }
}

int e2b_upload(struct e2b_call *call, pd_error *err)
{
    struct upload *upload = pd_arena_new(call->arena, struct upload);
    upload->call = call;
    if (open_body(call->exchange, &upload->body, err) < 0)
        return -1;
    prepare_target(call, &upload->target);
    pd_stream_watch(call->exchange->body, wake, upload);
    return 0;
}
