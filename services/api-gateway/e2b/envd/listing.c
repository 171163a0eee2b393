#include "services/api-gateway/e2b/envd/listing.h"

#include "common/message/message.h"
#include "paddock/v1/files.methods.h"
#include "services/api-gateway/e2b/envd/entry.h"
#include "services/api-gateway/e2b/envd/rpc.h"
#include "services/api-gateway/e2b/streamed.h"

static void write_entries(const void *response, pd_buffer *out)
{
    const Paddock__V1__ListFilesResponse *batch = response;
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < batch->n_files; i++) {
        if (i > 0)
            pd_buffer_append_text(out, ",");
        pd_json_encode(&e2b_entry(batch->files[i], &arena)->base, 0, out);
    }
}

static const struct e2b_streamed entries = {
    .method = &pd_method_list_files,
    .headers = (const pd_http_header[]){{"content-type", "application/json"}, {NULL}},
    .opening = "{\"entries\":[",
    .separator = ",",
    .closing = "]}",
    .write_piece = write_entries,
};

static int list(struct e2b_call *call, json_t *body, pd_error *err)
{
    Envd__Listing *listing;
    if (pd_json_to_message(&envd__listing__descriptor, body, PD_JSON_IGNORE_UNKNOWN, call->arena,
                           &listing, err) < 0)
        return -1;
    Paddock__V1__ListFilesRequest request = PADDOCK__V1__LIST_FILES_REQUEST__INIT;
    request.sandbox_id = call->id;
    request.user = call->user;
    request.path = pd_bytes_of(listing->path);
    request.depth = listing->depth;
    e2b_stream_reply(call, &entries, &request.base);
    return 0;
}

int e2b_list_directory(struct e2b_call *call, pd_error *err)
{
    if (e2b_rpc_begin(call, err) < 0)
        return -1;
    e2b_read_body(call, list);
    return 0;
}
