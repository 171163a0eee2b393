#include "services/guest-agent/guest/path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/message/message.h"

static void append_names(pd_buffer *out, const char *path)
{
    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        if (length == 2 && memcmp(path, "..", 2) == 0) {
            const uint8_t *slash = out->length ? memrchr(out->data, '/', out->length) : NULL;
            pd_buffer_truncate(out, slash ? (size_t)(slash - out->data) : 0);
        } else if (length > 1 || (length == 1 && path[0] != '.')) {
            pd_buffer_append_text(out, "/");
            pd_buffer_append(out, path, length);
        }
    }
}

char *path_resolve(ProtobufCBinaryData path, const char *home, pd_arena *arena, pd_error *err)
{
    char *text;
    if (pd_bytes_to_text(path, "the path", arena, &text, err) < 0)
        return NULL;
    pd_autobuffer pd_buffer out = {0};
    if (text[0] != '/')
        append_names(&out, home);
    bool has_tilde = text[0] == '~' && (text[1] == '/' || text[1] == '\0');
    append_names(&out, text + has_tilde);
    if (out.length >= PATH_MAX) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "the path is longer than %d bytes",
                     PATH_MAX - 1);
        return NULL;
    }
    return pd_arena_strdup(arena, out.length ? pd_buffer_text(&out) : "/");
}

char *path_parent(const char *path, pd_arena *arena)
{
    size_t length = (size_t)(strrchr(path, '/') - path);
    return pd_arena_copy(arena, path, PD_MAX(length, 1));
}

int path_check_regular(const char *path, pd_error *err)
{
    const struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_XDEV};
    pd_autoclose int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    struct stat status;
    if (fd < 0 && errno != ENOENT)
        return pd_fail_errno(err, errno, "cannot reach %s on the root disk", path);
    if (fd >= 0 && fstat(fd, &status) == 0 && !S_ISREG(status.st_mode))
        return pd_fail(err, PD_FAILED_PRECONDITION, "%s is not a regular file", path);
    return 0;
}
