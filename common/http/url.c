#include "common/http/url.h"

#include <ctype.h>
#include <string.h>

#include "common/base/text.h"

int pd_url_decode(const char *text, size_t length, bool form, pd_arena *arena, char **decoded,
                  pd_error *err)
{
    char *out = *decoded = pd_arena_alloc(arena, length + 1);
    for (size_t i = 0; i < length; i++, out++) {
        if (text[i] != '%') {
            *out = form && text[i] == '+' ? ' ' : text[i];
        } else if (length - i > 2 && isxdigit((unsigned char)text[i + 1]) &&
                   isxdigit((unsigned char)text[i + 2])) {
            *out = (char)(pd_hex_value(text[i + 1]) << 4 | pd_hex_value(text[i + 2]));
            i += 2;
        } else {
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "a '%%' in the URL lacks its two hex digits; write the sign as %%25");
        }
        if (*out == '\0')
            return pd_fail(err, PD_INVALID_ARGUMENT, "the URL contains a NUL byte");
    }
    return 0;
}

void pd_url_encode(pd_buffer *out, const char *text, const char *keep)
{
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte < 0x80 && (isalnum(byte) || strchr(keep, byte)))
            pd_buffer_append(out, text, 1);
        else
            pd_buffer_printf(out, "%%%02X", byte);
    }
}

static size_t count_parts(const char *text, char separator)
{
    size_t count = 1;
    for (; *text; text++)
        count += *text == separator;
    return count;
}

/* Moves `*text` to the next part that is not empty, and returns its length; 0 at the end. */
static size_t next_part(const char **text, const char *separator)
{
    *text += strspn(*text, separator);
    return strcspn(*text, separator);
}

int pd_url_parse_path(const char *path, pd_arena *arena, pd_url_path *parsed, pd_error *err)
{
    *parsed = (pd_url_path){pd_arena_array(arena, count_parts(path, '/'), sizeof(char *))};
    for (size_t length; (length = next_part(&path, "/")) > 0; path += length)
        if (pd_url_decode(path, length, false, arena, &parsed->segments[parsed->count++], err) < 0)
            return -1;
    return 0;
}

int pd_url_parse_query(const char *query, pd_arena *arena, pd_url_query *parsed, pd_error *err)
{
    *parsed =
        (pd_url_query){pd_arena_array(arena, count_parts(query, '&'), sizeof(pd_url_parameter))};
    for (size_t length; (length = next_part(&query, "&")) > 0; query += length) {
        pd_url_parameter *parameter = &parsed->parameters[parsed->count++];
        size_t name_end = strcspn(query, "=&");
        size_t value_at = PD_MIN(name_end + 1, length);
        if (pd_url_decode(query, name_end, true, arena, &parameter->name, err) < 0 ||
            pd_url_decode(query + value_at, length - value_at, true, arena, &parameter->value,
                          err) < 0)
            return -1;
    }
    return 0;
}

const char *pd_url_query_get(const pd_url_query *query, const char *name)
{
    for (size_t i = 0; i < query->count; i++)
        if (pd_text_equal(query->parameters[i].name, name))
            return query->parameters[i].value;
    return NULL;
}

int pd_url_parse_authority(const char *authority, pd_arena *arena, char **host, int *port,
                           pd_error *err)
{
    bool bracketed = *authority == '[';
    const char *start = authority + bracketed;
    size_t length = strcspn(start, bracketed ? "]" : ":");
    if (bracketed && start[length] != ']')
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' lacks its closing bracket", authority);

    const char *rest = start + length + bracketed;
    uint64_t number = 0;
    if (*rest && (*rest != ':' || pd_parse_unsigned(rest + 1, UINT16_MAX, &number, NULL) < 0))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "'%s' is not host:port or [IPv6]:port with a port up to 65535", authority);
    *host = pd_arena_copy(arena, start, length);
    *port = *rest ? (int)number : -1;
    return 0;
}
