#include "services/guest-agent/file/attributes.h"

#include <errno.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>

#include "common/base/text.h"

#define PREFIX "user."
enum { MAX_TOTAL = 4096, MAX_NAME = XATTR_NAME_MAX - (sizeof PREFIX - 1) };
/* With their lengths, more than a file on the root disk can have. */
enum { LIST_SIZE = 2 * MAX_TOTAL };

void attributes_describe(const char *path, FileInfo *info, pd_arena *arena)
{
    char names[LIST_SIZE];
    ssize_t length = listxattr(path, names, sizeof names);
    for (ssize_t at = 0; at < length; at += (ssize_t)strlen(names + at) + 1) {
        const char *key = pd_text_after(names + at, PREFIX);
        char value[MAX_TOTAL + 1];
        ssize_t size = key ? getxattr(path, names + at, value, MAX_TOTAL) : -1;
        if (size < 0 || !pd_utf8_valid(key, strlen(key)) || !pd_utf8_valid(value, (size_t)size))
            continue;
        value[size] = '\0';
        pd_message_put(&info->base, "attributes", key, value, arena);
    }
}

int attributes_check(pd_string_map attributes, pd_error *err)
{
    size_t total = 0;
    for (size_t i = 0; i < attributes.count; i++) {
        size_t length = strlen(attributes.pairs[i]->key);
        if (length == 0 || length > MAX_NAME)
            return pd_fail(err, PD_INVALID_ARGUMENT, "an attribute's name takes 1 to %d bytes",
                           MAX_NAME);
        total += length + strlen(attributes.pairs[i]->value);
    }
    if (total > MAX_TOTAL)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the attributes take %zu bytes; the limit is %d",
                       total, MAX_TOTAL);
    return 0;
}

int attributes_replace(int fd, pd_string_map attributes, pd_error *err)
{
    char names[LIST_SIZE];
    ssize_t length = flistxattr(fd, names, sizeof names);
    for (ssize_t at = 0; at < length; at += (ssize_t)strlen(names + at) + 1)
        if (pd_text_after(names + at, PREFIX) && fremovexattr(fd, names + at) < 0)
            return pd_fail_errno(err, errno, "cannot remove the file's attributes");

    for (size_t i = 0; i < attributes.count; i++) {
        const pd_string_pair *pair = attributes.pairs[i];
        pd_autofree char *name = pd_format(PREFIX "%s", pair->key);
        if (fsetxattr(fd, name, pair->value, strlen(pair->value), 0) == 0)
            continue;
        if (errno == ENOSPC)
            return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                           "the file system has no room for the attribute '%s'; use fewer or "
                           "shorter ones",
                           pair->key);
        return pd_fail(err, PD_FAILED_PRECONDITION, "this file cannot have the attribute '%s': %m",
                       pair->key);
    }
    return 0;
}
