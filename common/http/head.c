#include "common/http/head.h"

#include <ctype.h>
#include <string.h>

#include "common/base/text.h"

enum { USUAL_FIELD_COUNT = 16 };

bool pd_http_head_too_large(const pd_http_head *head)
{
    return head->size > head->max_size || pd_http_fields_count(&head->fields) > head->max_count;
}

static void add_pseudo_header(pd_http_head *head, const char *name, const char *value)
{
    if (pd_text_equal(name, ":method"))
        head->method = value;
    else if (pd_text_equal(name, ":path"))
        head->target = value;
    else if (pd_text_equal(name, ":authority"))
        head->authority = value;
    else if (pd_text_equal(name, ":status"))
        head->status = value;
}

void pd_http_head_add(pd_http_head *head, const void *name, size_t name_length, const void *value,
                      size_t value_length)
{
    head->size += name_length + value_length;
    if (pd_http_head_too_large(head))
        return;
    char *lowered = pd_text_lower(pd_arena_copy(head->arena, name, name_length));
    char *text = pd_arena_copy(head->arena, value, value_length);
    while (value_length > 0 && isblank((unsigned char)text[value_length - 1]))
        text[--value_length] = '\0';
    text += strspn(text, " \t");

    if (*lowered == ':') {
        add_pseudo_header(head, lowered, text);
        return;
    }
    if (head->fields.length == 0)
        pd_buffer_reserve(&head->fields, USUAL_FIELD_COUNT * sizeof(pd_http_header));
    pd_buffer_append(&head->fields, &(pd_http_header){lowered, text}, sizeof(pd_http_header));
}

const char *pd_http_head_fault(const pd_http_head *head, int64_t *content_length)
{
    size_t framings = 0;
    *content_length = -1;
    for (size_t i = 0; i < pd_http_fields_count(&head->fields); i++) {
        const pd_http_header *field = &pd_http_fields_items(&head->fields)[i];
        if (!pd_http_is_name(field->name))
            return "a header's name is empty, or holds a blank or another forbidden character";
        if (strpbrk(field->value, "\r\n"))
            return "a header is folded over several lines";
        framings += pd_text_equal(field->name, "transfer-encoding");
        if (!pd_text_equal(field->name, "content-length"))
            continue;
        uint64_t length;
        if (pd_parse_unsigned(field->value, INT64_MAX, &length, NULL) < 0)
            return "Content-Length is not a valid size";
        *content_length = (int64_t)length;
        framings++;
    }
    return framings > 1 ? "a message may have one Content-Length or one Transfer-Encoding" : NULL;
}

bool pd_http_head_has_unknown_coding(const pd_http_head *head)
{
    for (size_t i = 0; i < pd_http_fields_count(&head->fields); i++) {
        const pd_http_header *field = &pd_http_fields_items(&head->fields)[i];
        if (pd_text_equal(field->name, "transfer-encoding") &&
            strcasecmp(field->value, "chunked") != 0)
            return true;
    }
    return false;
}

const pd_http_header *pd_http_head_take(pd_http_head *head)
{
    pd_http_header *list =
        pd_arena_array(head->arena, pd_http_fields_count(&head->fields) + 1, sizeof *list);
    if (head->fields.length > 0)
        memcpy(list, head->fields.data, head->fields.length);
    pd_http_head_done(head);
    return list;
}

void pd_http_head_done(pd_http_head *head)
{
    pd_buffer_done(&head->fields);
}
