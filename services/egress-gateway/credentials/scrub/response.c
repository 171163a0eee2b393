#include "services/egress-gateway/credentials/scrub/response.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "services/egress-gateway/credentials/fields.h"
#include "services/egress-gateway/credentials/scrub/filter.h"

enum { SWITCHING_PROTOCOLS = 101, NO_CONTENT = 204, PARTIAL_CONTENT = 206, NOT_MODIFIED = 304 };
/* A step without output may still decompress a chunk. */
enum { MAX_SILENT_STEPS = 16 };

struct body_scrubber {
    filter *top;
};

static pd_http_header *keep_readable(pd_http_header *headers, const char *name, pd_arena *arena)
{
    if (!pd_http_find(headers, name))
        return headers;
    pd_autobuffer pd_buffer kept = {0};
    bool narrowed = false;
    for (char **item = fields_items(headers, name, arena); *item; item++) {
        if (coding_named(*item) == CODING_UNKNOWN)
            narrowed = true;
        else
            pd_buffer_printf(&kept, "%s%s", kept.length ? ", " : "", *item);
    }
    if (!narrowed)
        return headers;
    return fields_with(headers, name,
                       kept.length ? pd_arena_copy(arena, kept.data, kept.length) : "identity",
                       arena);
}

pd_http_header *response_negotiate(pd_http_header *headers, pd_arena *arena)
{
    if (pd_http_find(headers, "sec-websocket-extensions"))
        headers = fields_with(headers, "sec-websocket-extensions", NULL, arena);
    /* A part of a compressed body cannot be read. */
    if (pd_http_find(headers, "range") && pd_http_find(headers, "accept-encoding"))
        headers = fields_with(headers, "accept-encoding", "identity", arena);
    headers = keep_readable(headers, "accept-encoding", arena);
    headers = keep_readable(headers, "grpc-accept-encoding", arena);
    return keep_readable(headers, "connect-accept-encoding", arena);
}

/* Two codings, one over the other, count as unknown. */
static coding coding_of(const pd_http_header *headers, const char *name, pd_arena *arena)
{
    coding found = CODING_IDENTITY;
    for (char **item = fields_items(headers, name, arena); *item; item++) {
        coding next = coding_named(*item);
        if (next != CODING_IDENTITY)
            found = found == CODING_IDENTITY ? next : CODING_UNKNOWN;
    }
    return found;
}

static bool is_type(const char *value, const char *type)
{
    size_t length = strlen(type);
    return value && strncasecmp(value, type, length) == 0 && strchr("+; ", value[length]);
}

static filter *content_filter(const pd_search *wanted, int status, const pd_http_header *headers,
                              int64_t *content_length, pd_arena *arena)
{
    const char *type = pd_http_find(headers, "content-type");
    bool grpc = is_type(type, "application/grpc") || is_type(type, "application/grpc-web");
    if (status != 200 || (!grpc && !is_type(type, "application/connect")))
        return plain_filter_new(wanted);
    coding compression =
        coding_of(headers, grpc ? "grpc-encoding" : "connect-content-encoding", arena);
    if (compression != CODING_IDENTITY)
        *content_length = -1;
    return message_filter_new(wanted, compression);
}

/* A server that sends gzip unasked, for something with a validator, sends a file as it is stored:
 * an object in S3, or a .tar.gz. The client will check or keep those very bytes. */
static bool is_stored_gzip(const outgoing *asked, const pd_http_header *headers,
                           int64_t content_length)
{
    for (char **item = fields_items(asked->headers, "accept-encoding", asked->arena); *item; item++)
        if (coding_named(*item) == CODING_GZIP)
            return false;
    return content_length >= 0 &&
           (pd_http_find(headers, "etag") || pd_http_find(headers, "last-modified"));
}

static bool describes_encoded_bytes(const char *name)
{
    static const char *const names[] = {
        "content-encoding", "content-length", "content-md5", "content-digest",
        "repr-digest",      "digest",         "x-goog-hash", NULL};
    return pd_text_listed(name, names) || pd_text_after(name, "x-amz-checksum-");
}

static pd_http_header *for_decoded_body(const pd_http_header *headers, pd_arena *arena)
{
    pd_http_header *kept = pd_arena_array(arena, fields_count(headers) + 1, sizeof *kept);
    for (size_t count = 0; headers->name; headers++)
        if (!describes_encoded_bytes(headers->name))
            kept[count++] = *headers;
    return kept;
}

/* NULL if the body cannot be read. */
static filter *choose_filter(const pd_search *wanted, const outgoing *asked, int status,
                             pd_http_header **headers, int64_t *content_length)
{
    pd_arena *arena = asked->arena;
    if (status == SWITCHING_PROTOCOLS)
        return pd_http_find(*headers, "sec-websocket-extensions") ? NULL
                                                                  : websocket_filter_new(wanted);
    coding kind = coding_of(*headers, "content-encoding", arena);
    if (kind == CODING_IDENTITY)
        return content_filter(wanted, status, *headers, content_length, arena);
    if (kind == CODING_UNKNOWN || status == PARTIAL_CONTENT)
        return NULL;
    if (kind == CODING_GZIP && is_stored_gzip(asked, *headers, *content_length))
        return checking_filter_new(wanted);
    filter *inner = content_filter(wanted, status, *headers, content_length, arena);
    *headers = for_decoded_body(*headers, arena);
    *content_length = -1;
    return decoding_filter_new(kind, inner);
}

int response_scrubber_new(const pd_search *wanted, const outgoing *asked, int status,
                          pd_http_header **headers, int64_t *content_length,
                          body_scrubber **scrubber, pd_error *err)
{
    *scrubber = NULL;
    bool bodiless = strcmp(asked->method, "HEAD") == 0 || status == NO_CONTENT ||
                    status == NOT_MODIFIED || *content_length == 0;
    if (wanted->count == 0 || (bodiless && status != SWITCHING_PROTOCOLS))
        return 0;
    filter *top = choose_filter(wanted, asked, status, headers, content_length);
    if (!top)
        return pd_fail(
            err, PD_UNIMPLEMENTED,
            "secrets cannot be removed from this response, because of its encoding; the "
            "gateway reads one of gzip, deflate, br and zstd, but no part of such a body "
            "and no WebSocket extension");
    *scrubber = pd_new(body_scrubber);
    (*scrubber)->top = top;
    return 0;
}

int body_scrubber_run(body_scrubber *scrubber, pd_buffer *input, bool last, pd_buffer *output,
                      pd_error *err)
{
    filter *top = scrubber->top;
    size_t enough = output->length + PD_CHUNK_SIZE;
    for (size_t silent = 0; body_scrubber_has_more(scrubber, input);) {
        size_t before = output->length;
        if (before >= enough || silent == MAX_SILENT_STEPS)
            return 0;
        if (top->step(top, input, output, err) < 0)
            return -1;
        silent += output->length == before;
    }
    return last ? top->finish(top, output, err) : 0;
}

bool body_scrubber_has_more(const body_scrubber *scrubber, const pd_buffer *input)
{
    return input->length > 0 || scrubber->top->busy;
}

void body_scrubber_free(body_scrubber *scrubber)
{
    if (!scrubber)
        return;
    scrubber->top->destroy(scrubber->top);
    free(scrubber);
}
