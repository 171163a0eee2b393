#include "services/egress-gateway/credentials/aws/canonical.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "common/scrub/escapes.h"

bool is_s3(const char *service)
{
    return strcmp(service, "s3") == 0 || strcmp(service, "s3express") == 0 ||
           pd_text_after(service, "s3-");
}

/* Without empty segments, "." and "..". */
static const char *normal_path(const char *path, pd_arena *arena)
{
    char *normal = pd_arena_alloc(arena, strlen(path) + 2);
    char *end = normal;
    for (const char *at = path; *(at += strspn(at, "/"));) {
        size_t length = strcspn(at, "/");
        if (length == 2 && at[0] == '.' && at[1] == '.') {
            while (end > normal && *--end != '/')
                ;
        } else if (length != 1 || at[0] != '.') {
            *end++ = '/';
            end = mempcpy(end, at, length);
        }
        at += length;
    }
    if (end == normal || path[strlen(path) - 1] == '/')
        *end++ = '/';
    *end = '\0';
    return normal;
}

/* S3 encodes the object's key once. Other services encode the path as it is sent once more. */
void canonical_path(const char *path, const char *service, pd_arena *arena, pd_buffer *out)
{
    char *key = NULL;
    if (is_s3(service))
        pd_assert(pd_url_decode(path, strlen(path), false, arena, &key, NULL) == 0);
    pd_url_encode(out, key ? key : normal_path(path, arena), PD_URL_UNRESERVED "/");
}

static char *encoded(const char *text, pd_arena *arena)
{
    pd_autobuffer pd_buffer buffer = {0};
    pd_buffer_reserve(&buffer, 3 * strlen(text) + 1);
    pd_url_encode(&buffer, text, PD_URL_UNRESERVED);
    char *copy = pd_arena_copy(arena, buffer.data, buffer.length);
    explicit_bzero(buffer.data, buffer.length);
    return copy;
}

static int compare_parameters(const void *left, const void *right)
{
    const pd_url_parameter *a = left, *b = right;
    int by_name = strcmp(a->name, b->name);
    return by_name ? by_name : strcmp(a->value, b->value);
}

void canonical_query(const pd_url_query *query, pd_arena *arena, pd_buffer *out)
{
    pd_url_parameter *sorted = pd_arena_array(arena, query->count, sizeof *sorted);
    for (size_t i = 0; i < query->count; i++)
        sorted[i] = (pd_url_parameter){encoded(query->parameters[i].name, arena),
                                       encoded(query->parameters[i].value, arena)};
    qsort(sorted, query->count, sizeof *sorted, compare_parameters);
    for (size_t i = 0; i < query->count; i++)
        pd_buffer_printf(out, "%s%s=%s", i ? "&" : "", sorted[i].name, sorted[i].value);
}

char *canonical_header_names(const outgoing *request, const char *asked)
{
    pd_map listed = {0};
    char *rest = pd_arena_strdup(request->arena, asked);
    for (char *name; (name = strsep(&rest, ";"));)
        pd_map_put(&listed, name, name);

    pd_map chosen = {0};
    pd_map_put(&chosen, "host", "host");
    if (request->body && request->content_length > 0 && pd_map_get(&listed, "content-length"))
        pd_map_put(&chosen, "content-length", "content-length");
    for (const pd_http_header *header = request->headers; header->name; header++)
        if (pd_text_after(header->name, "x-amz-") || pd_map_get(&listed, header->name))
            pd_map_put(&chosen, header->name, (void *)header->name);

    pd_autofree void **names = pd_map_values(&chosen);
    pd_autobuffer pd_buffer joined = {0};
    for (size_t i = 0; names[i]; i++)
        pd_buffer_printf(&joined, "%s%s", i ? ";" : "", (const char *)names[i]);
    pd_map_done(&listed, NULL);
    pd_map_done(&chosen, NULL);
    return pd_arena_copy(request->arena, joined.data, joined.length);
}

static void append_words(const char *value, pd_buffer *out)
{
    for (bool first = true; *(value += strspn(value, " \t")); first = false) {
        size_t length = strcspn(value, " \t");
        pd_buffer_append_text(out, first ? "" : " ");
        pd_buffer_append(out, value, length);
        value += length;
    }
}

static void append_values(const outgoing *request, const char *name, pd_buffer *out)
{
    const char *separator = "";
    for (const pd_http_header *header = request->headers; header->name; header++) {
        if (strcmp(header->name, name) != 0)
            continue;
        pd_buffer_append_text(out, separator);
        append_words(header->value, out);
        separator = ",";
    }
}

void canonical_headers(const outgoing *request, const char *names, pd_buffer *out)
{
    char *rest = pd_arena_strdup(request->arena, names);
    for (char *name; (name = strsep(&rest, ";"));) {
        pd_buffer_printf(out, "%s:", name);
        if (strcmp(name, "host") == 0)
            pd_buffer_append_text(out, request->authority);
        else if (strcmp(name, "content-length") == 0)
            pd_buffer_printf(out, "%" PRId64, request->content_length);
        else
            append_values(request, name, out);
        pd_buffer_append_text(out, "\n");
    }
}
