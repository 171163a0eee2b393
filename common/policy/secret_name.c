#include "common/policy/secret_name.h"

#include <string.h>
#include <strings.h>

#include "common/base/text.h"

/* Of the name that `text` starts with; 0 if that is too long. */
static size_t name_length(const char *text)
{
    size_t length = strspn(text, PD_LETTERS_AND_DIGITS "_-");
    return length <= PD_MAX_SECRET_NAME ? length : 0;
}

/* The message does not repeat the name, which may be a value in the wrong place. */
int pd_secret_name_check(const char *name, pd_error *err)
{
    if (pd_text_empty(name) || name[name_length(name)])
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "a secret's name is 1 to %d letters, digits, underscores and hyphens, as "
                       "in GITHUB_TOKEN",
                       PD_MAX_SECRET_NAME);
    return 0;
}

int pd_token_name_check(const char *name, pd_error *err)
{
    if (pd_secret_name_check(name, NULL) < 0 || strlen(name) > PD_MAX_TOKEN_NAME)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "an identity token's name is 1 to %d letters, digits, underscores and "
                       "hyphens, as in vault",
                       PD_MAX_TOKEN_NAME);
    return 0;
}

char *pd_secret_placeholder(const char *name, pd_arena *arena)
{
    return pd_text_lower(
        pd_arena_format(arena, PD_PLACEHOLDER_PREFIX "%s" PD_PLACEHOLDER_SUFFIX, name));
}

const char *pd_secret_reference_read(const char *text, char name[PD_MAX_SECRET_NAME + 1])
{
    const char *start = pd_text_after(text, PD_SECRET_REFERENCE_OPEN);
    size_t length = start ? name_length(start) : 0;
    if (length == 0)
        return NULL;
    pd_text_copy(name, length + 1, start);
    return pd_text_after(start + length, PD_SECRET_REFERENCE_CLOSE);
}

const char *pd_reference_read(const char *text, char name[PD_MAX_SECRET_NAME + 1])
{
    const char *start = pd_text_after(text, PD_TOKEN_REFERENCE_OPEN);
    if (!start)
        return pd_secret_reference_read(text, name);
    size_t length = name_length(start);
    if (length == 0 || length > PD_MAX_TOKEN_NAME)
        return NULL;
    pd_text_format(name, PD_MAX_SECRET_NAME + 1, PD_TOKEN_LEASE_PREFIX "%.*s", (int)length, start);
    return pd_text_after(start + length, PD_SECRET_REFERENCE_CLOSE);
}

bool pd_secret_names_include(const char *const *names, const char *name)
{
    for (; *names; names++)
        if (strcasecmp(*names, name) == 0)
            return true;
    return false;
}
