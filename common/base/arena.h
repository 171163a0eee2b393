/* Many small allocations with one lifetime, such as the parts of a message. */
#pragma once

#include <stddef.h>

#include "common/base/memory.h"

/* A zeroed arena is empty and ready. It is for one thread at a time. */
typedef struct pd_arena {
    struct pd_arena_block *blocks;
} pd_arena;

/* Zeroed memory that lasts until pd_arena_done. */
void *pd_arena_alloc(pd_arena *arena, size_t size) __attribute__((returns_nonnull));
void *pd_arena_array(pd_arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
#define pd_arena_new(arena, type) ((type *)pd_arena_alloc(arena, sizeof(type)))

/* Not zeroed, for a caller that fills all of it at once. */
void *pd_arena_reserve(pd_arena *arena, size_t size) __attribute__((returns_nonnull));

/* A copy of `length` bytes, with a NUL after them. */
char *pd_arena_copy(pd_arena *arena, const void *data, size_t length);
char *pd_arena_strdup(pd_arena *arena, const char *text);
char *pd_arena_format(pd_arena *arena, const char *format, ...) PD_PRINTF(2, 3);

/* Frees everything, and leaves the arena ready for more. */
void pd_arena_done(pd_arena *arena);
#define pd_autoarena pd_cleanup(pd_arena_done)

/* The same, after overwriting it: for an arena that has held a secret. */
void pd_arena_wipe(pd_arena *arena);
