#include "cli/frame/input.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/user_text.h"

int read_input(const char *path, size_t limit, pd_buffer *out, pd_error *err)
{
    if (!pd_text_equal(path, "-"))
        return pd_file_read(AT_FDCWD, path, limit, out, err);
    size_t length = fread(pd_buffer_reserve(out, limit + 1), 1, limit + 1, stdin);
    if (ferror(stdin))
        return pd_fail_errno(err, errno, "cannot read stdin");
    if (length > limit)
        return pd_fail(err, PD_INVALID_ARGUMENT, "stdin has more than %zu bytes", limit);
    pd_buffer_commit(out, length);
    return 0;
}

char *read_input_text(const char *path, size_t limit, pd_arena *arena, pd_error *err)
{
    pd_autobuffer pd_buffer bytes = {0};
    if (read_input(path, limit, &bytes, err) < 0)
        return NULL;
    char *text = pd_text_of_file(pd_buffer_text(&bytes), bytes.length, arena, err);
    if (!text)
        pd_error_prefix(err, "%s", pd_text_equal(path, "-") ? "stdin" : path);
    return text;
}

void trim_own_variables(void)
{
    for (char **entry = environ; *entry; entry++) {
        size_t length = pd_text_after(*entry, "PADDOCK_") ? strlen(*entry) : 0;
        while (length > 0 && strchr("\r\n", (*entry)[length - 1]))
            (*entry)[--length] = '\0';
    }
}

const char *read_variable(const char *name)
{
    const char *value = getenv(name);
    return pd_text_empty(value) ? NULL : value;
}
