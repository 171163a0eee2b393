#include "common/base/user_text.h"

#include <string.h>

#include "common/base/text.h"

/* In bytes; 0 if `text` does not start with white space. */
static size_t space_length(const char *text)
{
    if (pd_text_after(text, PD_NO_BREAK_SPACE))
        return strlen(PD_NO_BREAK_SPACE);
    return *text && strchr(" \t\r\n", *text);
}

char *pd_trimmed(const char *text, pd_arena *arena)
{
    while (space_length(text))
        text += space_length(text);
    size_t length = 0;
    for (size_t at = 0; text[at];) {
        size_t space = space_length(text + at);
        at += PD_MAX(space, 1);
        length = space ? length : at;
    }
    return pd_arena_copy(arena, text, length);
}

char *pd_text_of_file(const void *data, size_t length, pd_arena *arena, pd_error *err)
{
    char *text = pd_arena_copy(arena, data, length);
    if (pd_text_after(text, "\xff\xfe") || pd_text_after(text, "\xfe\xff") ||
        strlen(text) < length) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "it is UTF-16 or not text; save it as UTF-8");
        return NULL;
    }
    if (!strchr(text, '\n'))
        for (char *end = text; (end = strchr(end, '\r'));)
            *end = '\n';
    return text + (pd_text_unmarked(text) - text);
}
