/* JSON text to and from jansson's values. */
#include <ctype.h>
#include <string.h>

#include "common/base/text.h"
#include "common/json/json.h"
#include "common/message/message.h"

/* A list or a map takes one level, and the message in it another. */
#define MAX_DEPTH (2 * PD_MAX_MESSAGE_DEPTH)

/* jansson allocates a hundred times the size of `[{},{},...]`, so the limits come before it. */
static int check_limits(const char *text, size_t length, pd_error *err)
{
    bool in_string = false;
    int depth = 0;
    size_t values = 0;
    for (size_t i = 0; i < length; i++) {
        char c = text[i];
        if (c == '"')
            in_string = !in_string;
        if (in_string) {
            i += c == '\\';
            continue;
        }
        bool opens = c == '[' || c == '{';
        depth += opens - (c == ']' || c == '}');
        values += opens || c == ',';
        if (depth > MAX_DEPTH)
            return pd_fail(err, PD_INVALID_ARGUMENT, "the JSON is nested more than %d deep",
                           MAX_DEPTH);
        if (values > PD_MAX_MESSAGE_FIELDS)
            return pd_fail(err, PD_INVALID_ARGUMENT, "the JSON has more than %d values",
                           PD_MAX_MESSAGE_FIELDS);
    }
    return 0;
}

/* What people add to JSON, if the parser has stopped at that after `read` bytes; or NULL. */
static const char *habit_before(const char *text, size_t read)
{
    char last = read ? text[--read] : '\0';
    if (last == '/' || last == '#')
        return "JSON has no comments";
    if (last == '`')
        return "remove the Markdown fence";
    while (read > 0 && isspace((unsigned char)text[read - 1]))
        read--;
    bool closes = last == '}' || last == ']';
    return closes && read > 0 && text[read - 1] == ',' ? "remove the comma after the last item"
                                                       : NULL;
}

/* jansson quotes the text at the fault, which may be part of a secret; only a key is safe. */
static const char *explain(json_error_t *problem, const char *text, size_t length)
{
    const char *habit = json_error_code(problem) == json_error_invalid_syntax
                            ? habit_before(text, PD_MIN((size_t)problem->position, length))
                            : NULL;
    if (habit)
        return habit;
    char *quotation = strstr(problem->text, " near '");
    if (quotation && json_error_code(problem) != json_error_duplicate_key)
        *quotation = '\0';
    switch (json_error_code(problem)) {
    case json_error_null_character:
    case json_error_null_byte_in_key:
        return "a string may not contain NUL";
    case json_error_invalid_utf8:
        return "it is not UTF-8; save it as that";
    case json_error_numeric_overflow:
        return "the number is too large; put a 64-bit integer in quotes";
    default:
        return problem->text;
    }
}

int pd_json_parse(const void *text, size_t length, json_t **value, pd_error *err)
{
    const char *start = length ? text : "";
    size_t mark = strlen(PD_BYTE_ORDER_MARK);
    if (length > PD_MAX_JSON)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED, "the JSON is larger than %zu MiB",
                       PD_MAX_JSON / PD_MIB);
    if (length >= mark && memcmp(start, PD_BYTE_ORDER_MARK, mark) == 0) {
        start += mark;
        length -= mark;
    }
    if (check_limits(start, length, err) < 0)
        return -1;
    json_error_t problem;
    *value = json_loadb(start, length, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);
    if (!*value)
        return pd_fail(err, PD_INVALID_ARGUMENT, "invalid JSON at line %d, column %d: %s",
                       problem.line, problem.column, explain(&problem, start, length));
    return 0;
}

static int append(const char *text, size_t length, void *buffer)
{
    pd_buffer_append(buffer, text, length);
    return 0;
}

void pd_json_print(const json_t *value, unsigned style, pd_buffer *out)
{
    size_t layout = style & PD_JSON_PRETTY ? JSON_INDENT(2) : JSON_COMPACT;
    pd_assert(json_dump_callback(value, append, out, layout | JSON_ENCODE_ANY) == 0);
}

json_t *pd_json_text(const void *data, size_t length)
{
    pd_autofree char *text = pd_alloc(length + 1);
    for (size_t i = 0; i < length; i++) {
        char c = ((const char *)data)[i];
        text[i] = c ? c : '?';
    }
    pd_utf8_repair(text);
    return json_stringn_nocheck(text, length);
}
