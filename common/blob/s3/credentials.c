#include "common/blob/s3/credentials.h"

#include <ctype.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/user_text.h"

#define MAX_FILE_SIZE (64 * PD_KIB)

/* What `line` sets `name` to, without quotes, or NULL if it is about something else. */
static const char *value_of(const char *line, const char *name, pd_arena *arena)
{
    const char *exported = pd_text_after(line, "export ");
    line = exported ? exported : line;
    if (strncasecmp(line, name, strlen(name)) != 0)
        return NULL;
    const char *sign = line + strlen(name);
    sign += strspn(sign, " \t");
    if (*sign != '=')
        return NULL;
    const char *value = pd_trimmed(sign + 1, arena);
    size_t length = strlen(value);
    if (length >= 2 && strchr("'\"", value[0]) && value[length - 1] == value[0])
        return pd_arena_copy(arena, value + 1, length - 2);
    return value;
}

/* Values go into headers. */
static bool is_one_word(const char *text)
{
    while (isgraph((unsigned char)*text))
        text++;
    return *text == '\0';
}

static int find(char *const *lines, const char *name, pd_arena *arena, const char **found,
                pd_error *err)
{
    *found = NULL;
    for (; *lines; lines++) {
        const char *value = value_of(*lines, name, arena);
        if (pd_text_empty(value))
            continue;
        if (*found)
            return pd_fail(err, PD_FAILED_PRECONDITION, "%s is set twice; keep only one profile",
                           name);
        if (!is_one_word(value))
            return pd_fail(err, PD_FAILED_PRECONDITION,
                           "%s must be one word of ASCII, with no comment after it", name);
        *found = value;
    }
    return 0;
}

int pd_s3_credentials_read(const char *path, pd_arena *arena, pd_s3_credentials *credentials,
                           pd_error *err)
{
    pd_error cause;
    char **lines = pd_file_read_lines(path, MAX_FILE_SIZE, arena, &cause);
    if (!lines)
        return pd_fail(err, PD_FAILED_PRECONDITION, "storage.s3.credentials_file: %s",
                       cause.message);
    if (find(lines, "aws_access_key_id", arena, &credentials->key_id, err) < 0 ||
        find(lines, "aws_secret_access_key", arena, &credentials->secret, err) < 0 ||
        find(lines, "aws_session_token", arena, &credentials->session_token, err) < 0)
        return pd_wrap(err, "%s", path);
    if (!credentials->key_id || !credentials->secret)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "%s must have the lines aws_access_key_id=... and aws_secret_access_key=...",
                       path);
    return 0;
}
