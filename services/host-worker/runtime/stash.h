/* Pages on their way from a VM to its memory file. Copying them here is quick, so the VM can run on
 * while the pager takes them. */
#pragma once

#include "services/host-worker/launch/layout.h"
#include "services/host-worker/runtime/memory.h"

#define STASH_SIZE (64 * PD_MIB)

typedef struct stash stash;

stash *stash_new(pager_client *pager, file_id target, pd_error *err);
void stash_free(stash *pages);
PD_DEFINE_CLEANUP(stash, stash_free)

/* Has the kernel supply room for this much now, rather than while the VM waits. */
void stash_prepare(stash *pages, uint64_t bytes);

/* Copies the pager_extents in `extents`, flushing whenever it is full. */
int stash_fill(stash *pages, const vm_memory *memory, const pd_buffer *extents, pd_error *err);
int stash_flush(stash *pages, pd_error *err);
