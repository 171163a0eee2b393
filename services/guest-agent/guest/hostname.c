#include "services/guest-agent/guest/hostname.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "services/guest-agent/guest/path.h"

#define MARK " # this sandbox"
#define MAX_HOSTS_SIZE (4 * PD_MIB)

void hosts_with_name(const char *hosts, const char *name, pd_buffer *out)
{
    for (size_t length; *hosts; hosts += length + (hosts[length] == '\n')) {
        length = strcspn(hosts, "\n");
        if (!memmem(hosts, length, MARK, strlen(MARK))) {
            pd_buffer_append(out, hosts, length);
            pd_buffer_append_text(out, "\n");
        }
    }
    pd_buffer_printf(out, "127.0.1.1\t%s" MARK "\n", name);
}

/* In place, which is far quicker than a new file and works on a full disk. */
static int overwrite(const char *path, const pd_buffer *text, pd_error *err)
{
    pd_autoclose int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0 || pd_write_all(fd, text->data, text->length, NULL) < 0 ||
        (lseek(fd, 0, SEEK_END) > (off_t)text->length && ftruncate(fd, (off_t)text->length) < 0))
        return pd_fail_errno(err, errno, "cannot write %s", path);
    return 0;
}

static int write_files(const char *name, pd_error *err)
{
    pd_autobuffer pd_buffer before = {0};
    pd_autobuffer pd_buffer hosts = {0};
    pd_autobuffer pd_buffer line = {0};
    if (path_check_regular("/etc/hosts", err) < 0 || path_check_regular("/etc/hostname", err) < 0)
        return -1;
    if (pd_file_read(AT_FDCWD, "/etc/hosts", MAX_HOSTS_SIZE, &before, err) < 0 &&
        err->code != PD_NOT_FOUND)
        return -1;
    hosts_with_name(before.length ? pd_buffer_text(&before) : "127.0.0.1\tlocalhost", name, &hosts);
    pd_buffer_printf(&line, "%s\n", name);
    return overwrite("/etc/hosts", &hosts, err) < 0 ? -1 : overwrite("/etc/hostname", &line, err);
}

int hostname_set(const char *name, pd_error *err)
{
    size_t length =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-.");
    if (name[length] || length > HOST_NAME_MAX)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "a hostname is at most %d letters, digits, hyphens and dots", HOST_NAME_MAX);
    if (sethostname(name, length) < 0)
        return pd_fail_errno(err, errno, "cannot set the hostname");
    return 0;
}

void hostname_write_files(const char *name)
{
    pd_error err;
    if (write_files(name, &err) < 0)
        pd_log_warn("the hostname may not resolve: %s", err.message);
}
