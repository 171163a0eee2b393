#include "common/confine/uids.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/base/file.h"

/* The folder, locked against other processes until it is closed; or -1. */
static int lock_claims(void)
{
    pd_directory_make(PD_UID_CLAIMS_DIR, 0700, NULL);
    pd_autoclose int claims = open(PD_UID_CLAIMS_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return claims < 0 || TEMP_FAILURE_RETRY(flock(claims, LOCK_EX)) < 0 ? -1 : pd_take_fd(&claims);
}

int pd_uid_claim(pd_uid_range *range, const char *folder, uid_t *uid, pd_error *err)
{
    pd_autoclose int claims = lock_claims();
    if (claims < 0)
        return pd_fail_errno(err, errno, "cannot open " PD_UID_CLAIMS_DIR);
    for (uid_t tried = 0; tried < range->count; tried++) {
        uid_t candidate = range->first + range->cursor;
        range->cursor = (range->cursor + 1) % range->count;
        pd_autofree char *name = pd_format("%u", candidate);
        if (symlinkat(folder, claims, name) == 0) {
            *uid = candidate;
            return 0;
        }
        if (errno != EEXIST)
            return pd_fail_errno(err, errno, "cannot claim a uid in " PD_UID_CLAIMS_DIR);
    }
    return pd_fail(err, PD_RESOURCE_EXHAUSTED, "all %u uids are taken; raise %s", range->count,
                   range->setting);
}

void pd_uid_release(uid_t uid, const char *folder)
{
    pd_autoclose int claims = lock_claims();
    pd_autofree char *name = pd_format("%u", uid);
    char target[PATH_MAX] = "";
    if (readlinkat(claims, name, target, sizeof target - 1) > 0 && strcmp(target, folder) == 0)
        unlinkat(claims, name, 0);
}

void pd_uids_sweep(void)
{
    pd_autoclose int claims = lock_claims();
    pd_autoarena pd_arena arena = {0};
    size_t count = 0;
    char **uids = pd_directory_list(claims, ".", &arena, &count, NULL);
    for (size_t i = 0; i < count; i++)
        if (faccessat(claims, uids[i], F_OK, 0) < 0 && errno == ENOENT)
            unlinkat(claims, uids[i], 0);
}
