/* Snapshots of VMs that go on running, and their way to and from the store.
 *
 * A snapshot on a host is an image in the pager for each part, snapshot_file(id, part), whether it
 * came from vm_save, from vm_capture, or was attached to be fetched. runtime.h's rules hold here.
 */
#pragma once

#include "common/base/arena.h"
#include "paddock/internal/v1/store.pb-c.h"
#include "services/host-worker/launch/layout.h"
#include "services/host-worker/pager/client/client.h"
#include "services/host-worker/runtime/runtime.h"

typedef struct capture_options {
    bool disk_only; /* the snapshot has no other part */
    bool hold;      /* on success the VM stays stopped, until vm_continue */
} capture_options;

/* Snapshots a running VM at the cost of what has changed since its last capture. The images are
 * sealed from the VM's own files, so pager_changes can compare them with those of its earlier
 * captures and of the snapshot that it started from. They are not durable.
 *
 * It needs no earlier snapshot to be there still.
 *
 * On failure the VM runs on and nothing is left. If the caller dies in here, vm_continue puts the
 * VM right, and the next capture is whole, though it may be slower.
 *
 * Under Firecracker it cuts the stream from vm_connect, as vm_capture_cuts_stream says. */
int vm_capture(vm *machine, const char *snapshot_id, const capture_options *options,
               int64_t *stall_us, pd_error *err);
bool vm_capture_cuts_stream(const vm *machine);

/* As vm_restore, with the VMM and the CPU that memory saved on `saved` needs. */
vm *vm_restore_from(runtime *rt, const char *vm_id, const char *snapshot_id, const vm_shape *shape,
                    const Paddock__Internal__V1__Platform *saved, pd_error *err);

/* As vm_boot, on a snapshot's disk. */
vm *vm_boot_snapshot(runtime *rt, const char *vm_id, const char *snapshot_id, const vm_shape *shape,
                     pd_error *err);

/* Appends a pager_extent for each run of memory that a restored VM has touched so far, in order. */
int vm_touched_memory(vm *machine, pd_buffer *extents, pd_error *err);

/* Totals that only grow. */
typedef struct vm_usage {
    uint64_t cpu_us;
    uint64_t disk_written_bytes; /* may start again from 0 with the pager */
    uint64_t network_bytes;
} vm_usage;

/* Cheap enough to ask of every VM every few seconds, and safe beside other calls on the VM. */
int vm_read_usage(const vm *machine, vm_usage *usage, pd_error *err);

/* For the description of a snapshot that this host takes. `agent_protocol` is left to the caller.
 */
Paddock__Internal__V1__Platform *runtime_platform(const runtime *rt, pd_arena *arena);

/* What this host offers to a snapshot: one for each of its VMMs, with that for new VMs first. */
Paddock__Internal__V1__Platform **runtime_loadable_platforms(const runtime *rt, pd_arena *arena,
                                                             size_t *count);

/* Fails with reason MEMORY_NOT_LOADABLE, and says why, unless this host can restore memory that was
 * saved on `platform`. Another guest kernel or agent is no obstacle: both are in the snapshot. */
int runtime_check_platform(const runtime *rt, const Paddock__Internal__V1__Platform *platform,
                           pd_error *err);

pager_client *runtime_pager(const runtime *rt);

/* Opens a part for reading. */
int runtime_open_part(const runtime *rt, const char *snapshot_id, file_part part, int *fd,
                      pd_error *err);
