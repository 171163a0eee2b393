#include "services/template-builder/dockerfile/words.h"

#include <ctype.h>
#include <string.h>

#include "common/base/text.h"

void *array_extend(void *items, size_t count, size_t size, pd_arena *arena)
{
    bool is_full = (count & (count - 1)) == 0;
    if (!is_full)
        return items;
    void *larger = pd_arena_array(arena, PD_MAX(count * 2, 1), size);
    return count ? memcpy(larger, items, count * size) : larger;
}

void words_add(struct words *words, const char *word, pd_arena *arena)
{
    words->items = array_extend(words->items, words->count, sizeof *words->items, arena);
    words->items[words->count++] = (char *)word;
}

void words_add_all(struct words *words, char *const *items, size_t count, pd_arena *arena)
{
    for (size_t i = 0; i < count; i++)
        words_add(words, items[i], arena);
}

const char *skip_blanks(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

size_t word_length(const char *text, char escape)
{
    char quote = '\0';
    const char *at = text;
    for (; *at && (quote || !isspace((unsigned char)*at)); at++) {
        if (*at == escape && quote != '\'' && at[1])
            at++;
        else if (*at == quote)
            quote = '\0';
        else if (!quote && (*at == '"' || *at == '\''))
            quote = *at;
    }
    return (size_t)(at - text);
}

struct words words_split(const char *text, char escape, pd_arena *arena)
{
    struct words words = {0};
    while (*(text = skip_blanks(text))) {
        size_t length = word_length(text, escape);
        words_add(&words, pd_arena_copy(arena, text, length), arena);
        text += length;
    }
    return words;
}

static char **find_setting(const struct words *settings, const char *name)
{
    for (size_t i = 0; i < settings->count; i++) {
        const char *rest = pd_text_after(settings->items[i], name);
        if (rest && *rest == '=')
            return &settings->items[i];
    }
    return NULL;
}

const char *words_get(const struct words *settings, const char *name)
{
    char **setting = find_setting(settings, name);
    return setting ? *setting + strlen(name) + 1 : NULL;
}

void words_set(struct words *settings, const char *name, const char *value, pd_arena *arena)
{
    char *setting = pd_arena_format(arena, "%s=%s", name, value);
    char **place = find_setting(settings, name);
    if (place)
        *place = setting;
    else
        words_add(settings, setting, arena);
}
