/* The names of things below a host's folder, and in its pager. */
#pragma once

#include <stdbool.h>

#include "common/base/random.h"

#define HOST_HELPER_DIR "helper" /* root's */
#define HOST_PAGER_DIR "pager"   /* the pager's data */
#define HOST_WORKER_DIR "worker" /* the worker's */
#define HOST_STARTED_DIR                                                                           \
    "started"              /* the worker's: empty files that mark how far each VM has come */
#define HOST_VMS_DIR "vms" /* a folder for each VM */
#define HOST_MOUNT_DIR "mnt"
#define HOST_HELPER_SOCKET "helper.sock"
#define HOST_PAGER_SOCKET "pager.sock"
#define HOST_EGRESS_SOCKET "egress.sock" /* the egress-gateway makes it */

/* In a VM's folder: a FIFO that holds the end of what the guest's console and the VMM wrote. */
#define VM_CONSOLE "console"
#define VM_CONSOLE_TAIL 8192
/* In a VM's folder: where a launcher may mount a small file system for the VMM to write in. */
#define VM_VMM_DIR "vmm"

/* Where a VMM finds the images folder. */
#define VMM_ROOT_IMAGES "/images"

typedef enum file_part { PART_DISK, PART_MEMORY, PART_MODULES, PART_STATE, PART_COUNT } file_part;

/* An id in the pager. */
typedef struct file_id {
    char text[64];
} file_id;

#define VM_FILE_PREFIX "vm-"
file_id vm_file(const char *vm_id, file_part part);
file_id snapshot_file(const char *snapshot_id, file_part part);
/* The reverse. False if `name` is not that of a snapshot's file. */
bool snapshot_file_parse(const char *name, char snapshot_id[PD_ID_SIZE], file_part *part);

/* Where the pager shows a file. The caller frees it. */
char *file_path(const char *host_dir, file_id file);

/* Whether `id` can be that of a VM or a snapshot, and so is safe in a path. */
bool id_is_valid(const char *id);
