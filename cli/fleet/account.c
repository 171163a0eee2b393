#include "cli/fleet/account.h"

#include <errno.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/fleet/process.h"
#include "common/base/file.h"

static int add_user(const char *name, pd_error *err)
{
    pd_autofree char *useradd = find_program("useradd");
    if (!useradd)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "useradd is missing; install the package 'passwd'");
    const char *argv[] = {useradd,        "--system",
                          "--user-group", "--no-create-home",
                          "--home-dir",   "/nonexistent",
                          "--shell",      "/usr/sbin/nologin",
                          name,           NULL};
    return process_run(&(launch){.argv = argv}, NULL, err);
}

int account_ensure(const char *name, account *out, pd_error *err)
{
    /* Another fleet may add the same user at the same moment, so only the outcome counts. */
    pd_error cause = {0};
    if (!getpwnam(name))
        add_user(name, &cause);
    const struct passwd *entry = getpwnam(name);
    if (!entry)
        return pd_fail(err, PD_FAILED_PRECONDITION, "cannot add the system user %s: %s", name,
                       cause.message);
    *out = (account){entry->pw_uid, entry->pw_gid};
    return 0;
}

int make_owned_directory(const char *path, account owner, mode_t mode, pd_error *err)
{
    if (pd_directory_make(path, 0700, err) < 0)
        return -1;
    if (chown(path, owner.uid, owner.gid) < 0 || chmod(path, mode) < 0)
        return pd_fail_errno(err, errno, "cannot set the owner of %s", path);
    return 0;
}

int require_root(const char *command, pd_error *err)
{
    if (geteuid() == 0)
        return 0;
    return pd_fail(err, PD_PERMISSION_DENIED,
                   "'paddock %s' needs root, because it manages VMs and system users; run it with "
                   "sudo",
                   command);
}
