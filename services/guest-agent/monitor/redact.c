#include "services/guest-agent/monitor/redact.h"

#include <string.h>

/* For each byte of the text, the longest value that covers it. Values may overlap. */
struct cover {
    const char *name; /* "" where it may only be the start of that value */
    size_t length;
};

struct search {
    const char *text;
    size_t length;
    bool cut;
    struct cover *covers;
};

static void mark(struct search *search, size_t from, struct cover value)
{
    for (size_t i = from; i < PD_MIN(from + value.length, search->length); i++)
        if (search->covers[i].length < value.length)
            search->covers[i] = value;
}

static void find(struct search *search, const char *name, const char *value, size_t length)
{
    const char *end = search->text + search->length;
    for (const char *at = search->text; (at = memchr(at, value[0], (size_t)(end - at))); at++) {
        size_t room = (size_t)(end - at);
        if ((length <= room || search->cut) && memcmp(at, value, PD_MIN(length, room)) == 0)
            mark(search, (size_t)(at - search->text),
                 (struct cover){length <= room ? name : "", length});
    }
}

static void find_lines(struct search *search, const pd_string_pair *variable)
{
    for (const char *line = variable->value; *line; line += strspn(line, "\r\n")) {
        size_t length = strcspn(line, "\r\n");
        if (length >= MIN_REDACTED_LENGTH)
            find(search, variable->key, line, length);
        line += length;
    }
}

char *redact(const char *text, size_t length, bool cut, const pd_string_map *environments,
             size_t count, pd_arena *arena)
{
    struct search search = {text, length, cut, pd_arena_array(arena, length, sizeof(struct cover))};
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < environments[i].count; j++)
            find_lines(&search, environments[i].pairs[j]);

    pd_autobuffer pd_buffer out = {0};
    for (size_t i = 0; i < length; i++) {
        const char *name = search.covers[i].name;
        if (!name)
            pd_buffer_append(&out, text[i] ? &text[i] : "?", 1);
        else if (*name && (i == 0 || search.covers[i - 1].name != name))
            pd_buffer_printf(&out, "${%.64s}", name);
    }
    return pd_arena_strdup(arena, pd_buffer_text(&out));
}
