#include "services/template-builder/dockerfile/pattern.h"

#include <string.h>

static size_t character_length(const char *text)
{
    size_t length = 1;
    while (((unsigned char)text[length] & 0xc0) == 0x80)
        length++;
    return length;
}

/* `reached` marks the places in the pattern that the text so far can have led to. */
static void pass_stars(const char *pattern, bool *reached)
{
    for (size_t i = 0; pattern[i]; i++)
        reached[i + 1] |= reached[i] && pattern[i] == '*';
}

static bool advance(const char *pattern, size_t length, const char *character, bool *reached)
{
    size_t size = character_length(character);
    bool any = false;
    reached[length] = false;
    for (size_t i = length; i-- > 0;) {
        if (!reached[i])
            continue;
        size_t literal = i + (pattern[i] == '\\' && pattern[i + 1]);
        reached[i] = false;
        if (pattern[i] == '*')
            any = reached[i] = true;
        else if (pattern[i] == '?')
            any = reached[i + 1] = true;
        else if (strncmp(pattern + literal, character, size) == 0)
            any = reached[literal + size] = true;
    }
    return any;
}

/* The length of the shortest or the longest start of `text` that matches, or -1. */
static ssize_t match(const char *pattern, const char *text, bool longest, int64_t *budget)
{
    size_t length = strlen(pattern);
    pd_autofree bool *reached = pd_alloc_array(length + 1, sizeof *reached);
    reached[0] = true;
    ssize_t found = -1;
    for (const char *at = text; (*budget -= (int64_t)length + 1) >= 0; at += character_length(at)) {
        pass_stars(pattern, reached);
        if (reached[length])
            found = at - text;
        if ((found >= 0 && !longest) || !*at || !advance(pattern, length, at, reached))
            break;
    }
    return found;
}

void pattern_trim_start(const char *pattern, const char *text, bool longest, pd_buffer *out,
                        int64_t *budget)
{
    ssize_t length = match(pattern, text, longest, budget);
    pd_buffer_append_text(out, text + PD_MAX(length, 0));
}

void pattern_trim_end(const char *pattern, const char *text, bool longest, pd_buffer *out,
                      int64_t *budget)
{
    size_t length = strlen(text);
    size_t kept = length;
    for (size_t at = 0; *budget >= 0; at += character_length(text + at)) {
        bool matches = match(pattern, text + at, true, budget) == (ssize_t)(length - at);
        if (matches)
            kept = at;
        if (at == length || (matches && longest))
            break;
    }
    pd_buffer_append(out, text, kept);
}

void pattern_replace(const char *pattern, const char *text, const char *replacement, bool all,
                     pd_buffer *out, int64_t *budget)
{
    while (*text && *budget >= 0) {
        ssize_t length = match(pattern, text, true, budget);
        if (length <= 0) {
            pd_buffer_append(out, text, character_length(text));
            text += character_length(text);
            continue;
        }
        pd_buffer_append_text(out, replacement);
        *budget -= (int64_t)strlen(replacement);
        text += length;
        if (!all)
            break;
    }
    pd_buffer_append_text(out, text);
}
