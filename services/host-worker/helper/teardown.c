#include "services/host-worker/helper/teardown.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/base/file.h"
#include "services/host-worker/helper/jail.h"
#include "services/host-worker/helper/lock.h"
#include "services/host-worker/helper/pager_keeper.h"
#include "services/host-worker/launch/layout.h"

static int remove_files(const char *host_dir, pd_error *err)
{
    pd_autofree char *vms = pd_format("%s/" HOST_VMS_DIR, host_dir);
    pd_autoarena pd_arena arena = {0};
    size_t count = 0;
    char **ids = pd_directory_list(AT_FDCWD, vms, &arena, &count, NULL);
    for (size_t i = 0; i < count; i++) {
        pd_autofree char *folder = pd_format("%s/%s", vms, ids[i]);
        if (jail_remove_folder(folder, err) < 0)
            return -1;
    }
    const char *const others[] = {HOST_STARTED_DIR, HOST_HELPER_SOCKET, HOST_PAGER_SOCKET};
    for (size_t i = 0; i < PD_COUNT(others); i++) {
        pd_autofree char *path = pd_format("%s/%s", host_dir, others[i]);
        if (pd_tree_remove(AT_FDCWD, path, err) < 0)
            return -1;
    }
    return 0;
}

int teardown(const helper_settings *settings, pd_error *err)
{
    /* Processes and cgroups may be left even if somebody has removed the folder. */
    pd_autofree char *canonical = realpath(settings->host_dir, NULL);
    const char *host_dir = canonical ? canonical : settings->host_dir;
    pd_autoclose int lock = -1;
    if (canonical && lock_take(host_dir, true, &lock, err) < 0)
        return -1;
    pd_autoarena pd_arena arena = {0};
    cgroups groups = cgroups_locate(host_dir, &arena);
    if (cgroups_destroy(&groups, err) < 0)
        return -1;
    pager_unmount(host_dir);
    if (remove_files(host_dir, err) < 0)
        return -1;
    pd_uids_sweep();
    return 0;
}
