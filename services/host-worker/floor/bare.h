/* QEMU with the host's command line and one of its snapshots, but with no jail, pager or fleet. */
#pragma once

#include "common/base/memory.h"
#include "services/host-worker/helper/launcher.h"

typedef struct bare_job {
    const launch_host *host;
    const char *host_dir;
    const char *snapshot_id;
    vm_shape shape;
    const char *user;
    const char *workdir;
    const char *const *command;
} bare_job;

/* The three steps follow one another, from the VMM's spawn to the command's exit. */
typedef struct bare_sample {
    int64_t restore_us;
    int64_t activate_us;
    int64_t command_us;
    int exit_code;
} bare_sample;

typedef struct bare bare;

/* Copies the snapshot into plain files that have no name, and moves the process into a new network
 * namespace. `job` must outlast the result. */
bare *bare_new(const bare_job *job, pd_error *err);
void bare_free(bare *self);
PD_DEFINE_CLEANUP(bare, bare_free)

/* Spawns the VMM and runs the command. The VM then runs until bare_end. */
int bare_start(bare *self, bare_sample *sample, pd_error *err);

/* Stops the VM, migrates all of it into a plain file without a sync, and lets it run on. */
int bare_save(bare *self, int64_t *stall_us, int64_t *bytes, pd_error *err);

/* Ends the VMM, and puts the disk back as it was. */
int bare_end(bare *self, pd_error *err);
