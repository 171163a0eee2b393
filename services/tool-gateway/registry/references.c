#include "services/tool-gateway/registry/references.h"

#include <string.h>

char *references_replace(const char *text, const char *(*replace)(void *user, const char *name),
                         void *user, pd_arena *arena)
{
    const char *done = "";
    for (const char *at = text; (at = strstr(at, PD_SECRET_REFERENCE_OPEN));) {
        char name[PD_MAX_SECRET_NAME + 1];
        const char *rest = pd_secret_reference_read(at, name);
        if (rest) {
            done = pd_arena_format(arena, "%s%.*s%s", done, (int)(at - text), text,
                                   replace(user, name));
            text = rest;
        }
        at = rest ? rest : at + 1;
    }
    return pd_arena_format(arena, "%s%s", done, text);
}

static const char *placeholder_of(void *arena, const char *name)
{
    return pd_secret_placeholder(name, arena);
}

char *references_as_placeholders(const char *text, pd_arena *arena)
{
    return references_replace(text, placeholder_of, arena, arena);
}
