/* One VM's jail: a folder, a uid, a cgroup, and the VMM in namespaces that end with it.
 *
 * The folder is made first and removed last, so whatever a crash leaves is found by it. */
#pragma once

#include "common/confine/uids.h"
#include "services/host-worker/helper/host.h"

typedef struct jail {
    helper_vm vm;
    uid_t uid; /* 0 if it has none */
    char *folder;
    int pidfd;      /* -1 if there is no VMM */
    int console_fd; /* may be -1 */
} jail;

/* Returns as soon as the VMM's process exists, and so never waits for the pager. The host must
 * have the request's VMM. */
jail *jail_launch(const host *owner, pd_uid_range *uids, const helper_request *request,
                  pd_error *err);

/* Takes up the jail that an earlier helper made, however little of it there is. */
jail *jail_recover(const host *owner, const char *vm_id);

/* Any handle but HANDLE_MODULES. The caller closes `*fd`. */
int jail_open_handle(const jail *self, helper_handle handle, int *fd, pd_error *err);

/* Kills the VMM, and removes the jail if it has ended. If not, it fails with PD_ABORTED. */
int jail_remove(const host *owner, jail *self, pd_error *err);

/* For the folder of a jail that has no process. */
int jail_remove_folder(const char *folder, pd_error *err);

/* Leaves the jail as it is. */
void jail_free(jail *self);
PD_DEFINE_CLEANUP(jail, jail_free)

/* Pure. */
cgroup_limits jail_limits(const vm_shape *shape, const helper_limits *limits);
