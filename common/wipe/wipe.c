#include "common/wipe/wipe.h"

#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/sanitizer.h"

static bool wiping;

void pd_wipe_freed_memory(void)
{
    wiping = true;
}

#if !PD_SANITIZED
/* The C library's own, which it exports for wrappers such as these. Its M_PERTURB would not do:
 * that passes over the small blocks that it keeps for each thread. */
void libc_free(void *memory) __asm__("__libc_free");
void *libc_realloc(void *memory, size_t size) __asm__("__libc_realloc");

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
void free(void *memory)
{
    if (wiping && memory)
        explicit_bzero(memory, malloc_usable_size(memory));
    libc_free(memory);
}

void *realloc(void *memory, size_t size)
{
    if (!wiping || !memory)
        return libc_realloc(memory, size);
    size_t room = malloc_usable_size(memory);
    if (size <= room && size > room / 2)
        return memory;
    void *moved = size ? malloc(size) : NULL;
    if (moved)
        memcpy(moved, memory, size < room ? size : room);
    if (moved || size == 0)
        free(memory);
    return moved;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#endif
