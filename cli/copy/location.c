#include "cli/copy/location.h"

#include <libgen.h>
#include <string.h>

#include "common/base/text.h"

location location_parse(pd_arena *arena, const char *text)
{
    size_t length = strspn(text, PD_LOWER_CASE_AND_DIGITS);
    if (length == 0 || text[length] != ':')
        return (location){.path = text};
    const char *path = text + length + 1;
    return (location){pd_arena_copy(arena, text, length), *path ? path : "~"};
}

const char *copy_target(pd_arena *arena, const char *source, const char *destination,
                        bool destination_is_folder)
{
    bool has_slash = *destination && destination[strlen(destination) - 1] == '/';
    if (!destination_is_folder && !has_slash)
        return destination;
    const char *name = basename(pd_arena_strdup(arena, source));
    if (pd_text_equal(name, "..") || pd_text_equal(name, "/") || pd_text_equal(source, "~"))
        name = ".";
    return pd_arena_format(arena, "%s%s%s", destination, has_slash ? "" : "/", name);
}
