#include "services/scheduler/policy/mounts.h"

#include <limits.h>
#include <string.h>

#include "common/base/reason.h"
#include "common/base/text.h"

#define MAX_VOLUME_BYTES 256

/* The guest needs its own mounts there. */
static const char *const reserved[] = {"/proc", "/sys", "/dev"};

static bool is_within(const char *path, const char *folder)
{
    const char *rest = pd_text_after(path, folder);
    return rest && (*rest == '\0' || *rest == '/');
}

static bool is_clean(const char *path)
{
    do {
        if (*path++ != '/')
            return false;
        size_t length = strcspn(path, "/");
        if (length > NAME_MAX || (length <= 2 && strspn(path, ".") == length))
            return false;
        path += length;
    } while (*path);
    return true;
}

static int check_one(const volume_mount *mount, pd_error *err)
{
    if (pd_text_empty(mount->volume) || strlen(mount->volume) > MAX_VOLUME_BYTES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "give the name or id of the volume for '%.200s'",
                       mount->path);
    if (strlen(mount->path) > MAX_MOUNT_PATH_BYTES || !is_clean(mount->path))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "cannot mount volume %s at '%.200s'; give an absolute path of up to %d "
                       "bytes, such as /data, with no '.', '..' or extra '/'",
                       mount->volume, mount->path, MAX_MOUNT_PATH_BYTES);
    for (size_t i = 0; i < PD_COUNT(reserved); i++)
        if (is_within(mount->path, reserved[i]))
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "cannot mount volume %s in %s, which the guest needs", mount->volume,
                           reserved[i]);
    return 0;
}

int mounts_check(volume_mount *const *mounts, size_t count, pd_error *err)
{
    if (count > MAX_MOUNTS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "volume_mounts has %zu entries; the limit is %d",
                       count, MAX_MOUNTS);
    for (size_t i = 0; i < count; i++) {
        const char *path = mounts[i]->path;
        if (check_one(mounts[i], err) < 0)
            return -1;
        for (size_t j = 0; j < i; j++)
            if (is_within(path, mounts[j]->path) || is_within(mounts[j]->path, path))
                return pd_fail(err, PD_INVALID_ARGUMENT,
                               "the mounts at '%.200s' and '%.200s' overlap; give each a folder "
                               "of its own",
                               mounts[j]->path, path);
    }
    return 0;
}

int mounts_check_claim(const struct sandbox *sandbox, const struct mount_claim *claim, bool *write,
                       pd_error *err)
{
    if (!sandbox->has_vm || sandbox->generation != claim->generation ||
        !pd_text_equal(sandbox->host_id, claim->host_id))
        return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_STALE_GENERATION,
                              "generation %u of that sandbox is not host %s's", claim->generation,
                              claim->host_id);
    bool mounted = false;
    *write = false;
    for (size_t i = 0; i < sandbox->makeup->n_volume_mounts; i++) {
        const volume_mount *mount = sandbox->makeup->volume_mounts[i];
        if (pd_text_equal(mount->volume_id, claim->volume_id)) {
            mounted = true;
            *write |= !mount->read_only;
        }
    }
    return mounted ? 0
                   : pd_fail(err, PD_PERMISSION_DENIED, "sandbox %s does not mount volume '%.64s'",
                             sandbox->id, claim->volume_id);
}
