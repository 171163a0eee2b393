#include "services/egress-gateway/inspect/passage.h"

#include <string.h>

#include "common/base/text.h"
#include "common/http/url.h"
#include "common/policy/match.h"

/* On any host, as the API may have any name. Letters that are escaped count too. */
static bool decides_approval(const char *path)
{
    static const char call[] = "/paddock.v1.ApprovalService/DecideApproval";
    pd_autoarena pd_arena arena = {0};
    char *decoded;
    if (strchr(path, '%') && pd_url_decode(path, strlen(path), false, &arena, &decoded, NULL) == 0)
        path = decoded;
    return strcasestr(path, call);
}

int passage_check(const pd_http_exchange *exchange, const char *const *methods, pd_error *err)
{
    if (strpbrk(exchange->method, "abcdefghijklmnopqrstuvwxyz"))
        return pd_fail(err, PD_INVALID_ARGUMENT, "write the request's method in capitals");
    for (; *methods; methods++)
        if (pd_text_listed(*methods, (const char *[]){"TRACE", "TRACK", NULL}))
            return pd_fail(err, PD_PERMISSION_DENIED,
                           "%s is never allowed, as it echoes a request's credentials", *methods);
    if (decides_approval(exchange->path))
        return pd_fail(err, PD_PERMISSION_DENIED,
                       "no sandbox may decide an approval, whatever key it holds");
    if (strchr(exchange->path, '#') || strchr(exchange->query, '#'))
        return pd_fail(
            err, PD_INVALID_ARGUMENT,
            "the request's URL holds a '#'; leave the fragment out, or write it as %%23");
    for (const pd_http_header *header = exchange->headers; header->name; header++)
        if (pd_header_overrides_method(header->name) && !pd_http_is_token(header->value))
            return pd_fail(err, PD_INVALID_ARGUMENT, "the header %s must name one method",
                           header->name);
    return 0;
}

bool is_websocket(const pd_http_exchange *exchange)
{
    return exchange->upgrade && pd_text_equal(exchange->method, "GET") &&
           pd_http_lists(exchange->headers, "upgrade", "websocket");
}

static size_t count_of(const pd_http_header *fields)
{
    size_t count = 0;
    while (fields && fields[count].name)
        count++;
    return count;
}

const char **methods_of(pd_http_exchange *exchange)
{
    const char **methods =
        pd_arena_array(&exchange->arena, count_of(exchange->headers) + 2, sizeof *methods);
    const char **end = methods;
    *end++ = exchange->method;
    for (const pd_http_header *header = exchange->headers; header->name; header++) {
        if (!pd_header_overrides_method(header->name))
            continue;
        char *method = pd_text_upper(pd_arena_strdup(&exchange->arena, header->value));
        if (!pd_text_listed(method, methods))
            *end++ = method;
    }
    return methods;
}

pd_http_header *passing_fields(const pd_http_header *fields, pd_arena *arena)
{
    /* Alt-Svc would send the client to HTTP/3 or to another host, where it gets nowhere. */
    static const char *const dropped[] = {"alt-svc", "proxy-authenticate", "proxy-authorization",
                                          NULL};
    size_t count = count_of(fields);
    pd_http_header *passing = pd_arena_array(arena, count + 1, sizeof *passing);
    pd_http_header *end = passing;
    bool names_more = count > 0 && pd_http_find(fields, "connection");
    for (size_t i = 0; i < count; i++) {
        const char *name = fields[i].name;
        if (!pd_http_is_hop_by_hop(name) && !pd_text_listed(name, dropped) &&
            !pd_header_overrides_target(name) &&
            !(names_more && pd_http_lists(fields, "connection", name)))
            *end++ = fields[i];
    }
    return passing;
}

static bool repeats(const char *name, const pd_http_header *fields)
{
    while (fields->name && !pd_header_reads_as(name, fields->name))
        fields++;
    return fields->name != NULL;
}

pd_http_header *passing_trailers(const pd_http_header *trailers, const pd_http_header *sent,
                                 pd_arena *arena)
{
    pd_http_header *passing = passing_fields(trailers, arena);
    pd_http_header *end = passing;
    for (const pd_http_header *field = passing; field->name; field++)
        if (!pd_header_overrides_method(field->name) && !repeats(field->name, sent))
            *end++ = *field;
    *end = (pd_http_header){0};
    return passing;
}

size_t size_of_fields(const pd_http_header *fields)
{
    size_t size = 0;
    for (; fields && fields->name; fields++)
        size += strlen(fields->name) + strlen(fields->value) + sizeof ": \r\n" - 1;
    return size;
}
