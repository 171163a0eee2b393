#include "services/template-builder/policy/names.h"

#include <ctype.h>
#include <string.h>

#include "common/base/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-_"
enum { MAX_NAME = 63, MAX_TAG = 128, MAX_UPLOAD_KEY = 128, DIGEST_DIGITS = 64 };

static bool consists_of(const char *text, const char *characters, size_t max_length)
{
    size_t length = strspn(text, characters);
    return length > 0 && length <= max_length && !text[length];
}

static char *lower_case(const char *text, pd_arena *arena)
{
    char *copy = pd_arena_strdup(arena, text);
    for (char *at = copy; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return copy;
}

static int check_tag(const char *tag, pd_error *err)
{
    if (consists_of(tag, NAME_CHARACTERS ".", MAX_TAG))
        return 0;
    return pd_fail(err, PD_INVALID_ARGUMENT,
                   "'%.140s' is not a tag: use 1 to %d letters, digits, '.', '-' and '_'", tag,
                   MAX_TAG);
}

int template_name_parse(const char *text, pd_arena *arena, struct template_name *name,
                        pd_error *err)
{
    char *tag = lower_case(text, arena);
    name->name = strsep(&tag, ":");
    name->tag = tag;
    if (!consists_of(name->name, NAME_CHARACTERS, MAX_NAME))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "'%.140s' is not a template's name: use 1 to %d letters, digits, '-' and "
                       "'_', and then ':' and a tag if you like",
                       text, MAX_NAME);
    return tag ? check_tag(tag, err) : 0;
}

char *tags_parse(const char *first, char *const *tags, size_t count, pd_arena *arena, pd_error *err)
{
    if (count > MAX_TAGS_IN_CALL) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "a call takes at most %d tags",
                     MAX_TAGS_IN_CALL);
        return NULL;
    }
    /* Each has a space on both sides, until the end. */
    char *list = first ? pd_arena_format(arena, " %s ", first) : pd_arena_strdup(arena, " ");
    for (size_t i = 0; i < count; i++) {
        const char *tag = lower_case(tags[i], arena);
        if (check_tag(tag, err) < 0)
            return NULL;
        if (!strstr(list, pd_arena_format(arena, " %s ", tag)))
            list = pd_arena_format(arena, "%s%s ", list, tag);
    }
    list[strlen(list) - 1] = '\0';
    return *list ? list + 1 : list;
}

bool is_digest(const char *text)
{
    const char *digits = pd_text_after(text, DIGEST_PREFIX);
    return digits && strlen(digits) == DIGEST_DIGITS &&
           consists_of(digits, "0123456789abcdef", DIGEST_DIGITS);
}

int upload_key_check(const char *key, pd_error *err)
{
    if (is_digest(key) ||
        consists_of(key, NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ", MAX_UPLOAD_KEY))
        return 0;
    return pd_fail(err, PD_INVALID_ARGUMENT,
                   "'%.140s' is not an upload's key: use '" DIGEST_PREFIX "' and %d lower-case "
                   "hex digits, or 1 to %d letters, digits, '-' and '_'",
                   key, DIGEST_DIGITS, MAX_UPLOAD_KEY);
}
