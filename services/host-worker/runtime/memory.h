/* A running VM's RAM, which its VMM has mapped privately from a file of the pager. */
#pragma once

#include "services/host-worker/pager/client/extents.h"
#include "services/host-worker/runtime/runtime.h"

typedef struct vm_memory vm_memory;

vm_memory *vm_memory_open(const vm *machine, pd_error *err);
void vm_memory_free(vm_memory *memory);
PD_DEFINE_CLEANUP(vm_memory, vm_memory_free)

/* Prepares for the calls on changes. With `continuing`, they go on from the last vm_memory_take of
 * an earlier vm_memory. Without, they start with every page that was ever written. */
int vm_memory_track(vm_memory *memory, bool continuing, pd_error *err);

/* Whether vm_memory_take forgets what it has reported. If not, it reports all of it again. */
bool vm_memory_is_tracked(const vm_memory *memory);

/* Each appends a pager_extent for each run, in order. Taking needs a stopped VM: a page that is
 * pinned for a disk read would be written unnoticed. */
int vm_memory_peek(vm_memory *memory, pd_buffer *changed, pd_error *err);
int vm_memory_take(vm_memory *memory, pd_buffer *changed, pd_error *err);
int vm_memory_touched(vm_memory *memory, pd_buffer *touched, pd_error *err);

int vm_memory_read(const vm_memory *memory, pager_extent extent, uint8_t *out, pd_error *err);
