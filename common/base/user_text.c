#include "common/base/user_text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/text.h"

/* In bytes; 0 if `text` does not start with white space. */
static size_t space_length(const char *text)
{
    if (pd_text_after(text, PD_NO_BREAK_SPACE))
        return strlen(PD_NO_BREAK_SPACE);
    return *text && strchr(" \t\r\n", *text);
}

char *pd_trimmed(const char *text, pd_arena *arena)
{
    while (space_length(text))
        text += space_length(text);
    size_t length = 0;
    for (size_t at = 0; text[at];) {
        size_t space = space_length(text + at);
        at += PD_MAX(space, 1);
        length = space ? length : at;
    }
    return pd_arena_copy(arena, text, length);
}

static bool has_utf16_mark(const char *text)
{
    return pd_text_after(text, "\xff\xfe") || pd_text_after(text, "\xfe\xff");
}

char *pd_text_of_file(const void *data, size_t length, pd_arena *arena, pd_error *err)
{
    char *text = pd_arena_copy(arena, data, length);
    if (has_utf16_mark(text) || strlen(text) < length) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "it is UTF-16 or not text; save it as UTF-8");
        return NULL;
    }
    if (!strchr(text, '\n'))
        for (char *end = text; (end = strchr(end, '\r'));)
            *end = '\n';
    return text + (pd_text_unmarked(text) - text);
}

int pd_refuse_utf16(const char *path, pd_error *err)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    char start[3] = "";
    pd_autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
    /* Without a mark, one byte of an ASCII character is a NUL. */
    if (fd >= 0 && pread(fd, start, 2, 0) == 2 && (has_utf16_mark(start) || !start[0] != !start[1]))
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s is UTF-16; save it as UTF-8", path);
    return 0;
}
