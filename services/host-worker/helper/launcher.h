/* What differs between VMMs, on the privileged side. runtime/driver.h is the other side. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/confine/root.h"
#include "common/vmm/vmm.h"
#include "services/host-worker/launch/cpu.h"
#include "services/host-worker/launch/machine.h"

/* The same for every VM of a host. Paths are absolute. */
typedef struct launch_host {
    pd_vmm_choice vmm;
    cpu_baseline cpu; /* of new VMs */
    const char *images_dir;
    const char *scratch_dir; /* an empty folder that only root can enter, to mount things on */
    uid_t worker_uid;
    gid_t worker_gid;
    disk_rate disk_rate;
    bool write_protection;
} launch_host;

typedef struct launch_plan {
    const char *vm_id;
    uid_t uid; /* and the gid; no other VM of the machine has it */
    vm_shape shape;
    cpu_baseline cpu;
    uint32_t machine_revision;
    /* Belongs to root and the worker's group, with mode 0750. It holds `console` and `record`; the
     * launcher adds what the driver needs. It is removed, with all in it, after the VMM's end. */
    const char *folder;
    /* Files of the pager, whose mount only root and the worker can enter. Writable ones belong to
     * the worker, with mode 0600, until the launcher changes that. */
    const char *disk;    /* writable */
    const char *modules; /* writable, but the VMM must only read it */
    const char *memory;  /* writable: RAM as of the last save; before that, `origin` or zeros */
    /* For a restore, the images of RAM and of the devices' state. For a boot, NULL. */
    const char *origin;
    const char *state;
} launch_plan;

typedef struct launcher {
    /* Adds every file that belongs to the installed VMM's version. */
    int (*list_files)(const launch_host *host, pd_root_files *files, pd_error *err);
    /* Adds what else the VMM needs to its root, which is the working directory. */
    int (*fill_root)(const launch_host *host, pd_error *err);

    /* Runs in a child of the helper, and becomes the VMM without forking. It returns only if it
     * fails, and the error then goes to the console.
     *
     * The child is root, in the VM's cgroups and under its rlimits. It is process 1 of a new pid
     * namespace, and has new network, ipc and uts namespaces, but still the helper's mounts.
     * MACHINE_TAP is up, belongs to `uid`, and is limited in both directions. Descriptor 0 is
     * /dev/null, 1 and 2 are the console, which never blocks, and only `root`, from vmm_root_make,
     * is open besides.
     *
     * The worker is answered without waiting for any of this, so the sockets may be missing when
     * the driver first looks, unless they are named below. */
    int (*exec)(const launch_host *host, int root, const launch_plan *plan, const int *listeners,
                pd_error *err);

    /* Names of stream sockets to make in the VM's folder before the worker is answered, ended by
     * NULL. `listeners` has their descriptors, which are open in the child too. */
    const char *sockets[3];
} launcher;

extern const launcher jailer_launcher;
extern const launcher qemu_launcher;
