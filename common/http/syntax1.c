#include "common/http/syntax1.h"

#include <string.h>

/* Stands in `last` for a byte of the body. */
#define AFTER_BODY '\0'
#define BAD_LINE_END "a line does not end in CR LF"

/* Looks at the input up to `end`, none of which is the body's. */
static bool check_lines(pd_http_reader *reader, const char *end)
{
    reader->framing += (size_t)(end - reader->checked);
    for (; reader->checked < end && !reader->fault; reader->checked++) {
        char byte = *reader->checked;
        if ((reader->last == '\r') != (byte == '\n'))
            reader->fault = BAD_LINE_END;
        else if (reader->last == '\n' && (byte == ' ' || byte == '\t'))
            reader->fault = "a header is folded over several lines";
        reader->last = byte;
    }
    /* Blanks, empty lines and chunk extensions count nowhere else. */
    if (!reader->fault && reader->framing > 2 * reader->filling->max_size)
        reader->fault = "there is too much padding between the parts of the message";
    return !reader->fault;
}

static bool check_whole_lines(pd_http_reader *reader, const char *end)
{
    if (check_lines(reader, end) && reader->last != '\n' && reader->last != AFTER_BODY)
        reader->fault = BAD_LINE_END;
    return !reader->fault;
}

static int end_field(llhttp_t *parser)
{
    pd_http_reader *reader = parser->data;
    pd_http_head_add(reader->filling, pd_buffer_text(&reader->name), reader->name.length,
                     pd_buffer_text(&reader->value), reader->value.length);
    pd_buffer_truncate(&reader->name, 0);
    pd_buffer_truncate(&reader->value, 0);
    if (!pd_http_head_too_large(reader->filling))
        return 0;
    reader->fault = "there are too many headers, or they are too long";
    return -1;
}

static int add_to_field(pd_http_reader *reader, pd_buffer *part, const char *at, size_t length)
{
    pd_buffer_append(part, at, length);
    size_t size = reader->filling->size + reader->name.length + reader->value.length;
    return size <= reader->filling->max_size ? 0 : end_field(&reader->parser);
}

static int on_name(llhttp_t *parser, const char *at, size_t length)
{
    pd_http_reader *reader = parser->data;
    return add_to_field(reader, &reader->name, at, length);
}

static int on_value(llhttp_t *parser, const char *at, size_t length)
{
    pd_http_reader *reader = parser->data;
    return add_to_field(reader, &reader->value, at, length);
}

static int on_url_complete(llhttp_t *parser)
{
    pd_http_reader *reader = parser->data;
    reader->filling->method = llhttp_method_name(llhttp_get_method(parser));
    pd_buffer_append_text(&reader->name, ":path");
    return end_field(parser);
}

static int on_headers_complete(llhttp_t *parser)
{
    pd_http_reader *reader = parser->data;
    reader->event = PD_HTTP_READ_HEAD;
    return HPE_PAUSED;
}

static int on_body(llhttp_t *parser, const char *at, size_t length)
{
    pd_http_reader *reader = parser->data;
    if (length == 0)
        return 0;
    if (!check_whole_lines(reader, at))
        return -1;
    pd_buffer_append(reader->body, at, length);
    reader->checked = at + length;
    reader->last = AFTER_BODY;
    reader->framing = 0;
    return 0;
}

static int on_message_complete(llhttp_t *parser)
{
    pd_http_reader *reader = parser->data;
    reader->event = PD_HTTP_READ_END;
    return HPE_PAUSED;
}

void pd_http_reader_start(pd_http_reader *reader, llhttp_type_t type, pd_http_head *head,
                          pd_buffer *body, pd_http_head *trailers)
{
    static const llhttp_settings_t settings = {
        .on_url = on_value,
        .on_url_complete = on_url_complete,
        .on_header_field = on_name,
        .on_header_value = on_value,
        .on_header_value_complete = end_field,
        .on_headers_complete = on_headers_complete,
        .on_body = on_body,
        .on_message_complete = on_message_complete,
    };
    pd_http_reader_done(reader);
    *reader = (pd_http_reader){.filling = head, .body = body, .trailers = trailers};
    llhttp_init(&reader->parser, type, &settings);
    reader->parser.data = reader;
}

pd_http_reading pd_http_reader_read(pd_http_reader *reader, pd_buffer *input)
{
    const char *data = input->length > 0 ? (const char *)input->data : "";
    reader->checked = data;
    reader->event = PD_HTTP_READ_MORE;
    llhttp_resume(&reader->parser);
    llhttp_errno_t result = llhttp_execute(&reader->parser, data, input->length);
    if (result != HPE_OK && result != HPE_PAUSED) {
        if (!reader->fault)
            reader->fault = llhttp_get_error_reason(&reader->parser);
        return PD_HTTP_READ_FAULT;
    }
    const char *end =
        result == HPE_OK ? data + input->length : llhttp_get_error_pos(&reader->parser);
    if (!(result == HPE_OK ? check_lines(reader, end) : check_whole_lines(reader, end)))
        return PD_HTTP_READ_FAULT;
    pd_buffer_consume(input, (size_t)(end - data));
    if (reader->event == PD_HTTP_READ_HEAD)
        reader->filling = reader->trailers;
    return reader->event;
}

void pd_http_reader_done(pd_http_reader *reader)
{
    pd_buffer_done(&reader->name);
    pd_buffer_done(&reader->value);
}

void pd_http_write_field(pd_buffer *output, const char *name, const char *value)
{
    pd_buffer_append_text(output, name);
    pd_buffer_append(output, ": ", 2);
    pd_buffer_append_text(output, value);
    pd_buffer_append(output, "\r\n", 2);
}

void pd_http_write_fields(pd_buffer *output, const pd_http_fields *fields)
{
    const pd_http_header *items = pd_http_fields_items(fields);
    for (size_t i = 0; i < pd_http_fields_count(fields); i++)
        pd_http_write_field(output, items[i].name, items[i].value);
    pd_buffer_append(output, "\r\n", 2);
}

void pd_http_write_data(pd_buffer *output, const void *data, size_t size, bool chunked)
{
    if (chunked)
        pd_buffer_printf(output, "%zx\r\n", size);
    pd_buffer_append(output, data, size);
    if (chunked)
        pd_buffer_append(output, "\r\n", 2);
}

/* It means nothing, but many clients show it in their errors. */
const char *pd_http_reason_phrase(int status)
{
    static const struct {
        int status;
        const char *phrase;
    } phrases[] = {
        {200, "OK"},
        {100, "Continue"},
        {101, "Switching Protocols"},
        {400, "Bad Request"},
        {401, "Unauthorized"},
        {403, "Forbidden"},
        {404, "Not Found"},
        {405, "Method Not Allowed"},
        {409, "Conflict"},
        {413, "Content Too Large"},
        {429, "Too Many Requests"},
        {500, "Internal Server Error"},
        {502, "Bad Gateway"},
        {503, "Service Unavailable"},
        {504, "Gateway Timeout"},
    };
    for (size_t i = 0; i < PD_COUNT(phrases); i++)
        if (phrases[i].status == status)
            return phrases[i].phrase;
    return "";
}
