#include "services/egress-gateway/inspect/held_head.h"

#include "common/message/message.h"
#include "services/egress-gateway/inspect/passage.h"

static char *escaped(const char *text, pd_arena *arena)
{
    pd_autobuffer pd_buffer out = {0};
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at == '\\')
            pd_buffer_append_text(&out, "\\\\");
        else if (*at < ' ' || *at > '~')
            pd_buffer_printf(&out, "\\x%02x", *at);
        else
            pd_buffer_append(&out, at, 1);
    }
    return pd_arena_strdup(arena, pd_buffer_text(&out));
}

Paddock__V1__HeldRequest *held_head(const pd_http_exchange *exchange, const char *authority,
                                    pd_arena *arena)
{
    Paddock__V1__HeldRequest *head = pd_message_new(arena, &paddock__v1__held_request__descriptor);
    head->method = escaped(exchange->method, arena);
    head->url =
        escaped(pd_arena_format(arena, "http%s://%s%s%s%s", exchange->secure ? "s" : "", authority,
                                exchange->path, *exchange->query ? "?" : "", exchange->query),
                arena);
    const pd_http_header *fields = passing_fields(exchange->headers, arena);
    while (fields[head->n_headers].name)
        head->n_headers++;
    head->headers = pd_arena_array(arena, head->n_headers, sizeof *head->headers);
    for (size_t i = 0; i < head->n_headers; i++) {
        head->headers[i] = pd_message_new(arena, &paddock__v1__held_request__header__descriptor);
        head->headers[i]->name = escaped(fields[i].name, arena);
        head->headers[i]->value = escaped(fields[i].value, arena);
    }
    return head;
}
