#include "common/base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/sanitizer.h"

/* Under AddressSanitizer each allocation is a block of its own, so that an overrun is seen. */
#if PD_ASAN
enum { BLOCK_SIZE = 0 };
#else
enum { BLOCK_SIZE = 2000 };
#endif

enum { SMALLEST_UNZEROED = 16 * 1024 };

struct pd_arena_block {
    struct pd_arena_block *next;
    size_t size;
    size_t used;
    alignas(max_align_t) char data[];
};

void *pd_arena_alloc(pd_arena *arena, size_t size)
{
    pd_assert(size < SIZE_MAX / 2);
    struct pd_arena_block *block = arena->blocks;
    size_t start = block ? (block->used + alignof(max_align_t) - 1) & -alignof(max_align_t) : 0;
    if (!block || start + size > block->size) {
        size_t capacity = size + BLOCK_SIZE;
        block = pd_alloc(sizeof *block + capacity);
        block->next = arena->blocks;
        block->size = capacity;
        arena->blocks = block;
        start = 0;
    }
    block->used = start + size;
    return block->data + start;
}

void *pd_arena_reserve(pd_arena *arena, size_t size)
{
    if (size < SMALLEST_UNZEROED)
        return pd_arena_alloc(arena, size);
    pd_assert(size < SIZE_MAX / 2);
    struct pd_arena_block *block = pd_resize(NULL, sizeof *block + size, 1);
    /* It is full, so nothing that must be zeroed comes out of it. */
    *block = (struct pd_arena_block){arena->blocks, size, size};
    arena->blocks = block;
    return block->data;
}

void *pd_arena_array(pd_arena *arena, size_t count, size_t size)
{
    size_t total;
    pd_assert(!__builtin_mul_overflow(count, size, &total));
    return pd_arena_alloc(arena, total);
}

char *pd_arena_copy(pd_arena *arena, const void *data, size_t length)
{
    char *copy = pd_arena_alloc(arena, length + 1);
    if (length)
        memcpy(copy, data, length);
    return copy;
}

char *pd_arena_strdup(pd_arena *arena, const char *text)
{
    return pd_arena_copy(arena, text, strlen(text));
}

char *pd_arena_format(pd_arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    pd_assert(length >= 0);

    char *text = pd_arena_alloc(arena, (size_t)length + 1);
    va_start(args, format);
    (void)vsnprintf(text, (size_t)length + 1, format, args);
    va_end(args);
    return text;
}

void pd_arena_done(pd_arena *arena)
{
    while (arena->blocks) {
        struct pd_arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
}

void pd_arena_wipe(pd_arena *arena)
{
    for (struct pd_arena_block *block = arena->blocks; block; block = block->next)
        explicit_bzero(block->data, block->used);
    pd_arena_done(arena);
}
