/* Allocation and scope-bound cleanup.
 *
 * Running out of memory ends the process, as it does inside gRPC. Sizes that come from outside are
 * therefore checked against a limit before they are allocated. */
#pragma once

#include <stddef.h>

#include "common/base/error.h"

#define PD_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PD_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PD_MAX(a, b) ((a) > (b) ? (a) : (b))
#define PD_CLAMP(value, low, high) PD_MAX(low, PD_MIN(value, high))
#define PD_KIB ((size_t)1024)
#define PD_MIB (1024 * PD_KIB)
#define PD_CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* All of these return zeroed memory that the caller frees, and never NULL. */
void *pd_alloc(size_t size) __attribute__((malloc, returns_nonnull));
void *pd_alloc_array(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
#define pd_new(type) ((type *)pd_alloc(sizeof(type)))

/* The added part is not zeroed. */
void *pd_resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *pd_strdup(const char *text) __attribute__((returns_nonnull));
char *pd_strndup(const void *text, size_t length) __attribute__((returns_nonnull));
char *pd_format(const char *format, ...) PD_PRINTF(1, 2) __attribute__((returns_nonnull));

#define pd_cleanup(function) __attribute__((cleanup(function)))

void pd_free_at(void *pointer_to_pointer);
/* Closes `*fd` unless it is negative, and sets it to -1. */
void pd_close(int *fd);

#define pd_autofree pd_cleanup(pd_free_at)
#define pd_autoclose pd_cleanup(pd_close)

/* After PD_DEFINE_CLEANUP(thing, thing_free), `pd_auto(thing) thing *t` is freed with its scope. */
#define PD_DEFINE_CLEANUP(type, destructor)                                                        \
    static inline __attribute__((unused)) void type##_cleanup(__typeof__(type) **pointer)          \
    {                                                                                              \
        if (*pointer)                                                                              \
            destructor(*pointer);                                                                  \
    }
#define pd_auto(type) pd_cleanup(type##_cleanup)

/* Hands a pointer or a descriptor on, and clears the variable that held it. */
#define pd_take(variable)                                                                          \
    __extension__({                                                                                \
        __typeof__(variable) pd_taken = (variable);                                                \
        (variable) = NULL;                                                                         \
        pd_taken;                                                                                  \
    })

static inline int pd_take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}
