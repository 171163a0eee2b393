/* Copies of the VMMs that this host has run. Memory loads only in the series that saved it, and
 * an upgrade of a package or of a container's image takes that away.
 *
 * Each is a folder, <runtime>-<major>.<minor>, with the VMM's files as its jail has them and a list
 * of those. It needs nothing outside itself, so it can be copied to another host. */
#pragma once

#include "common/confine/root.h"
#include "common/vmm/vmm.h"

typedef struct shelf {
    const char *folder;
    pd_vmm_kind kind; /* the copies for other runtimes are left alone */
} shelf;

typedef struct vmm_copy {
    pd_vmm_version version;
    pd_root_files files;
} vmm_copy;

/* Copies the VMM, in place of any other of its series, unless that has been done. */
int shelf_put(const shelf *self, const vmm_copy *installed, pd_error *err);

/* Fills `others` with up to `limit` copies of other series than `installed`'s, the one that was put
 * last first, and removes those beyond. Returns how many. A damaged one is logged and left out. */
size_t shelf_take(const shelf *self, pd_vmm_version installed, size_t limit, pd_arena *arena,
                  vmm_copy *others);
