#include "services/api-gateway/e2b/envd/transfer.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "paddock/v1/files.methods.h"
#include "services/api-gateway/e2b/envd/signature.h"
#include "services/api-gateway/e2b/envd/upload.h"
#include "services/api-gateway/e2b/streamed.h"

static void write_data(const void *response, pd_buffer *out)
{
    const Paddock__V1__ReadFileResponse *chunk = response;
    pd_buffer_append(out, chunk->data.data, chunk->data.len);
}

static const struct e2b_streamed contents = {
    .method = &pd_method_read_file,
    .headers = e2b_download_headers,
    .write_piece = write_data,
};

static int download(struct e2b_call *call, pd_error *err)
{
    const char *path = pd_url_query_get(&call->query, "path");
    if (pd_text_empty(path))
        return pd_fail(err, PD_INVALID_ARGUMENT, "the query parameter `path` is missing");
    Paddock__V1__ReadFileRequest request = PADDOCK__V1__READ_FILE_REQUEST__INIT;
    request.sandbox_id = call->id;
    request.user = call->user;
    request.path = pd_bytes_of(path);
    e2b_stream_reply(call, &contents, &request.base);
    return 0;
}

static bool is_upload(const struct e2b_call *call)
{
    return strcmp(call->exchange->method, "POST") == 0;
}

static int start(struct e2b_call *call, pd_error *err)
{
    return is_upload(call) ? e2b_upload(call, err) : download(call, err);
}

static int start_as(struct e2b_call *call, const Paddock__Internal__V1__FindSignerResponse *signer,
                    pd_error *err)
{
    if (!signer || (call->id && strcmp(call->id, signer->sandbox_id) != 0))
        return pd_fail_with(err, &e2b_signature_invalid);
    if (e2b_signature_expired(&call->query, pd_wall_ms() / 1000))
        return pd_fail(err, PD_UNAUTHENTICATED, "signature is already expired");
    call->id = pd_arena_strdup(call->arena, signer->sandbox_id);
    call->credentials.secret = pd_arena_strdup(call->arena, signer->access_token);
    return start(call, err);
}

static void signer_found(struct e2b_call *call, const void *response)
{
    pd_error err;
    if (start_as(call, response, &err) < 0)
        e2b_fail(call, &err);
}

static int find_signer(struct e2b_call *call, pd_error *err)
{
    Paddock__Internal__V1__FindSignerRequest request =
        PADDOCK__INTERNAL__V1__FIND_SIGNER_REQUEST__INIT;
    const char *operation = is_upload(call) ? "write" : "read";
    if (e2b_signature_read(&call->query, operation, call->arena, &request, err) < 0)
        return -1;
    call->may_find_nothing = true;
    e2b_ask_on(call, dispatcher_find_signer(call->dispatcher, call->credentials.peer),
               &request.base, &paddock__internal__v1__find_signer_response__descriptor,
               signer_found);
    return 0;
}

int e2b_transfer(struct e2b_call *call, pd_error *err)
{
    if (!is_upload(call) && strcmp(call->exchange->method, "GET") != 0)
        return e2b_no_route(call, err);
    const char *user = pd_url_query_get(&call->query, "username");
    if (user)
        call->user = pd_arena_strdup(call->arena, user);
    if (call->id && call->credentials.secret)
        return start(call, err);
    if (pd_url_query_get(&call->query, "signature"))
        return find_signer(call, err);
    return pd_fail(err, PD_UNAUTHENTICATED,
                   "use a signed URL, or the headers E2b-Sandbox-Id and X-Access-Token");
}
