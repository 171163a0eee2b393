/* What the helper knows of its host once it has started. None of it changes afterwards. */
#pragma once

#include "services/host-worker/helper/cgroups.h"
#include "services/host-worker/helper/launcher.h"
#include "services/host-worker/helper/settings.h"
#include "services/host-worker/launch/protocol.h"

typedef struct helper_account {
    uid_t uid;
    gid_t gid;
} helper_account;

typedef struct host_vmm {
    pd_vmm_version version;
    int root_fd; /* from vmm_root_make */
} host_vmm;

typedef struct host {
    const helper_settings *settings;
    pd_arena arena;
    const char *dir; /* canonical */
    int dir_fd;
    int lock_fd;
    helper_account worker, pager;
    cgroups groups;
    launch_host launch;
    const launcher *launcher;
    host_vmm vmms[1 + HELPER_MAX_KEPT_VMMS]; /* the first is the installed one */
    size_t vmm_count;
    int modules_fd;
    const char *guest_kernel;
    char fingerprint[FINGERPRINT_SIZE];
} host;

/* Checks all that the host needs, and only then makes its folders and cgroups and takes its lock.
 */
host *host_open(const helper_settings *settings, pd_error *err);
void host_free(host *self);
PD_DEFINE_CLEANUP(host, host_free)

/* The VMM of that version's series, or NULL. */
const host_vmm *host_find_vmm(const host *self, pd_vmm_version version);

/* Fills in the VMM, the CPU, the images folder and the disk's rate. It changes nothing on the
 * machine. */
int host_choose_launch(const helper_settings *settings, pd_arena *arena, launch_host *launch,
                       pd_error *err);

/* Makes a listening socket called `name` in `folder`, which only root and the worker can reach. */
int host_listen(const host *self, int folder, const char *name, int type, int *fd, pd_error *err);
