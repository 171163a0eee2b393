/* How the host helper starts the pager.
 *
 * Once per mount, as root:
 *   - open /dev/fuse (blocking), and mount it with PAGER_MOUNT_TYPE, MS_NOSUID | MS_NODEV |
 *     MS_NOEXEC | MS_NOSYMFOLLOW and PAGER_MOUNT_OPTIONS. Any use of the mount waits until a pager
 *     runs.
 *   - make an empty memfd. Pagers keep the requests in hand and the open files in it, so it must
 *     be the same one for as long as the mount lasts, and a new one for a new mount.
 *   - listen on a blocking AF_UNIX SOCK_SEQPACKET socket that only root and the worker can reach.
 *   - open the data folder (O_RDONLY | O_DIRECTORY), which belongs to the pager's user.
 *
 * Then run, as that user and again whenever it ends, with the descriptors below and a log on 2:
 *
 *     paddock-pager <uid of the worker>
 *
 * Only root and that uid can enter the mount. The pager may be ended by any signal at any moment.
 * VMs wait meanwhile, and are harmed only if the last copy of the FUSE descriptor closes. The pager
 * never closes or moves the four, so a new helper can take them from it with pidfd_getfd.
 *
 * It needs a descriptor for each layer, and raises its soft limit to the hard one. It locks under
 * 8 MiB of memory. It exits with 0 once the mount is gone, and with 1 if it cannot start. */
#pragma once

#define PAGER_PROGRAM "paddock-pager"

#define PAGER_MOUNT_TYPE "fuse.paddock"
/* A format that takes the FUSE descriptor. */
#define PAGER_MOUNT_OPTIONS                                                                        \
    "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other,default_permissions"

enum {
    PAGER_FD_FUSE = 3,
    PAGER_FD_MEMORY = 4,
    PAGER_FD_CONTROL = 5,
    PAGER_FD_DATA = 6,
};
