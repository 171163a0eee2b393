#include "common/http/syntax2.h"

#include <string.h>

#define MAX_HEADER_BLOCK (256 * PD_KIB)

nghttp2_nv pd_http2_pair(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value)};
}

nghttp2_nv *pd_http2_pairs(const pd_http_fields *fields, size_t spare)
{
    const pd_http_header *items = pd_http_fields_items(fields);
    nghttp2_nv *pairs = pd_alloc_array(spare + pd_http_fields_count(fields), sizeof *pairs);
    for (size_t i = 0; i < pd_http_fields_count(fields); i++)
        pairs[spare + i] = pd_http2_pair(items[i].name, items[i].value);
    return pairs;
}

uint32_t pd_http2_end_body(nghttp2_session *session, int32_t id, const pd_http_fields *trailers)
{
    if (trailers->length == 0)
        return NGHTTP2_DATA_FLAG_EOF;
    pd_autofree nghttp2_nv *pairs = pd_http2_pairs(trailers, 0);
    nghttp2_submit_trailer(session, id, pairs, pd_http_fields_count(trailers));
    return NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
}

bool pd_http2_ends_stream(const nghttp2_frame *frame)
{
    return (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
           (frame->hd.flags & NGHTTP2_FLAG_END_STREAM);
}

nghttp2_option *pd_http2_options(void)
{
    nghttp2_option *options;
    pd_assert(nghttp2_option_new(&options) == 0);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_max_send_header_block_length(options, MAX_HEADER_BLOCK);
    /* Such blanks are trimmed instead, so that "Bearer " gets a refusal that explains itself. */
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
    return options;
}

bool pd_http2_write_frames(nghttp2_session *session, pd_socket *socket)
{
    while (pd_socket_has_room(socket)) {
        const uint8_t *data;
        ssize_t size = nghttp2_session_mem_send(session, &data);
        if (size <= 0)
            return size == 0;
        pd_buffer_append(&socket->output, data, (size_t)size);
    }
    return true;
}
