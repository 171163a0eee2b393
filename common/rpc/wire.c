#include <grpc/byte_buffer_reader.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/request_id.h"
#include "common/base/text.h"
#include "common/rpc/core.h"

grpc_byte_buffer *pd_rpc_pack(pd_buffer *message)
{
    pd_buffer taken = pd_buffer_take(message);
    grpc_slice slice = grpc_slice_new_with_user_data(taken.data, taken.length, free, taken.memory);
    grpc_byte_buffer *packed = grpc_raw_byte_buffer_create(&slice, 1);
    grpc_slice_unref(slice);
    return packed;
}

void pd_rpc_unpack(grpc_byte_buffer **packed, pd_buffer *message)
{
    grpc_byte_buffer_reader reader;
    pd_assert(grpc_byte_buffer_reader_init(&reader, *packed));
    (void)pd_buffer_reserve(message, grpc_byte_buffer_length(*packed));
    for (grpc_slice *slice; grpc_byte_buffer_reader_peek(&reader, &slice);)
        pd_buffer_append(message, GRPC_SLICE_START_PTR(*slice), GRPC_SLICE_LENGTH(*slice));
    grpc_byte_buffer_reader_destroy(&reader);
    grpc_byte_buffer_destroy(pd_take(*packed));
}

pd_rpc_metadata pd_rpc_metadata_of(const pd_header *headers)
{
    pd_rpc_metadata metadata = {0};
    while (headers && headers[metadata.count].name)
        metadata.count++;
    metadata.items = pd_alloc_array(metadata.count + 1, sizeof *metadata.items);
    for (size_t i = 0; i < metadata.count; i++) {
        pd_autofree char *value = pd_strdup(headers[i].value);
        for (char *at = value; *at; at++)
            if (*at < ' ' || *at > '~')
                *at = '?';
        metadata.items[i].key = grpc_slice_from_copied_string(headers[i].name);
        metadata.items[i].value = grpc_slice_from_copied_string(value);
    }
    return metadata;
}

pd_rpc_metadata pd_rpc_request_metadata(const pd_header *headers)
{
    pd_rpc_metadata metadata = pd_rpc_metadata_of(headers);
    const char *id = pd_request_id_current()->text;
    /* The list was made with room for one more. */
    if (*id)
        metadata.items[metadata.count++] =
            (grpc_metadata){.key = grpc_slice_from_static_string(PD_HEADER_REQUEST_ID),
                            .value = grpc_slice_from_copied_string(id)};
    return metadata;
}

void pd_rpc_metadata_done(pd_rpc_metadata *metadata)
{
    for (size_t i = 0; i < metadata->count; i++) {
        grpc_slice_unref(metadata->items[i].key);
        grpc_slice_unref(metadata->items[i].value);
    }
    free(metadata->items);
    *metadata = (pd_rpc_metadata){0};
}

char *pd_rpc_text(grpc_slice slice, pd_arena *arena)
{
    return pd_arena_copy(arena, GRPC_SLICE_START_PTR(slice), GRPC_SLICE_LENGTH(slice));
}

void pd_rpc_outcome_request(pd_rpc_outcome *outcome, grpc_op operations[2])
{
    operations[0] = (grpc_op){
        .op = GRPC_OP_RECV_INITIAL_METADATA,
        .data.recv_initial_metadata = {&outcome->headers},
    };
    operations[1] = (grpc_op){
        .op = GRPC_OP_RECV_STATUS_ON_CLIENT,
        .data.recv_status_on_client = {&outcome->trailers, &outcome->code, &outcome->details},
    };
}

/* This is how gRPC itself drops a call that reaches a server which has begun to shut down. */
static bool was_dropped(pd_code code, const char *details)
{
    return code == PD_CANCELLED &&
           (strcasecmp(details, "cancelled") == 0 || pd_text_after(details, "Received RST_STREAM"));
}

pd_error pd_rpc_outcome_status(const pd_rpc_outcome *outcome, const char *peer)
{
    pd_autoarena pd_arena arena = {0};
    pd_code code = pd_code_from_number(outcome->code);
    const char *details = pd_rpc_text(outcome->details, &arena);
    const char *reason = "";
    for (size_t i = 0; i < outcome->trailers.count; i++)
        if (grpc_slice_str_cmp(outcome->trailers.metadata[i].key, PD_TRAILER_REASON) == 0)
            reason = pd_rpc_text(outcome->trailers.metadata[i].value, &arena);

    pd_error status;
    const char *last_part = strrchr(details, ':');
    if (pd_text_after(details, "failed to connect to all addresses") ||
        pd_text_after(details, "connections to all backends failing"))
        pd_error_set(&status, code, "", "cannot reach %s%s", peer, last_part ? last_part : "");
    else if (was_dropped(code, details))
        pd_error_set(&status, PD_UNAVAILABLE, "", "%s is shutting down; try again", peer);
    else if (pd_text_equal(details, "Deadline Exceeded"))
        pd_error_set(&status, code, "", "%s did not answer in time", peer);
    else if (pd_text_equal(details, "Socket closed") || pd_text_after(details, "recvmsg:"))
        pd_error_set(&status, code, "", "the connection to %s broke", peer);
    else
        pd_error_set(&status, code, reason, "%s", details);
    return status;
}

void pd_rpc_outcome_done(pd_rpc_outcome *outcome)
{
    grpc_metadata_array_destroy(&outcome->headers);
    grpc_metadata_array_destroy(&outcome->trailers);
    grpc_slice_unref(outcome->details);
}
