#include "services/template-builder/policy/names.h"

#include <string.h>

#include "common/base/text.h"

#define NAME_CHARACTERS PD_LOWER_CASE_AND_DIGITS "-_"
enum { MAX_NAME = 63, MAX_TAG = 128, MAX_UPLOAD_KEY = 128, DIGEST_DIGITS = 64 };

static int check_tag(const char *tag, pd_error *err)
{
    if (pd_text_is_made_of(tag, NAME_CHARACTERS ".", MAX_TAG))
        return 0;
    return pd_fail(err, PD_INVALID_ARGUMENT,
                   "'%.140s' is not a tag: use 1 to %d letters, digits, '.', '-' and '_'", tag,
                   MAX_TAG);
}

int template_name_parse(const char *text, pd_arena *arena, struct template_name *name,
                        pd_error *err)
{
    char *tag = pd_text_lower(pd_arena_strdup(arena, text));
    name->name = strsep(&tag, ":");
    name->tag = tag;
    if (!pd_text_is_made_of(name->name, NAME_CHARACTERS, MAX_NAME))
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
        const char *tag = pd_text_lower(pd_arena_strdup(arena, tags[i]));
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
    return pd_is_hex(digits, DIGEST_DIGITS);
}

int upload_key_check(const char *key, pd_error *err)
{
    if (is_digest(key) || pd_text_is_made_of(key, PD_LETTERS_AND_DIGITS "-_", MAX_UPLOAD_KEY))
        return 0;
    return pd_fail(err, PD_INVALID_ARGUMENT,
                   "'%.140s' is not an upload's key: use '" DIGEST_PREFIX "' and %d lower-case "
                   "hex digits, or 1 to %d letters, digits, '-' and '_'",
                   key, DIGEST_DIGITS, MAX_UPLOAD_KEY);
}
