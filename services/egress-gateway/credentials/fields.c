#include "services/egress-gateway/credentials/fields.h"

#include <ctype.h>
#include <string.h>

#include "common/base/text.h"

size_t fields_count(const pd_http_header *fields)
{
    size_t count = 0;
    while (fields[count].name)
        count++;
    return count;
}

pd_http_header *fields_with(const pd_http_header *fields, const char *name, const char *value,
                            pd_arena *arena)
{
    pd_http_header *changed = pd_arena_array(arena, fields_count(fields) + 2, sizeof *changed);
    size_t count = 0;
    for (; fields->name; fields++)
        if (strcmp(fields->name, name) != 0)
            changed[count++] = *fields;
    if (value)
        changed[count] = (pd_http_header){name, value};
    return changed;
}

static size_t split(const char *list, char **items, pd_arena *arena)
{
    size_t count = 0;
    while (*(list += strspn(list, ", \t"))) {
        size_t length = strcspn(list, ",");
        char *item = items[count++] = pd_arena_copy(arena, list, length);
        list += length;
        while (isblank((unsigned char)item[length - 1]))
            item[--length] = '\0';
        pd_text_lower(item);
    }
    return count;
}

char **fields_items(const pd_http_header *fields, const char *name, pd_arena *arena)
{
    size_t most = 0;
    for (const pd_http_header *field = fields; field->name; field++)
        if (strcmp(field->name, name) == 0)
            most += strlen(field->value) / 2 + 1;
    char **items = pd_arena_array(arena, most + 1, sizeof *items);
    for (size_t count = 0; fields->name; fields++)
        if (strcmp(fields->name, name) == 0)
            count += split(fields->value, items + count, arena);
    return items;
}
