#include "cli/frame/input.h"

#include <errno.h>
#include <stdio.h>

#include "common/base/file.h"
#include "common/base/text.h"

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
