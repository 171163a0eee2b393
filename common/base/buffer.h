/* A growing run of bytes that is filled at the back and consumed from the front. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/base/memory.h"

/* A zeroed buffer is empty and ready. Read `data` and `length`; change them only by these calls. */
typedef struct pd_buffer {
    uint8_t *data;
    size_t length;
    uint8_t *memory;
    size_t capacity;
} pd_buffer;

/* Room for `size` more bytes. After writing into it, say how many with pd_buffer_commit. */
uint8_t *pd_buffer_reserve(pd_buffer *buffer, size_t size) __attribute__((returns_nonnull));
void pd_buffer_commit(pd_buffer *buffer, size_t size);

void pd_buffer_append(pd_buffer *buffer, const void *data, size_t size);
void pd_buffer_append_text(pd_buffer *buffer, const char *text);
void pd_buffer_printf(pd_buffer *buffer, const char *format, ...) PD_PRINTF(2, 3);

/* Drops `size` bytes from the front. */
void pd_buffer_consume(pd_buffer *buffer, size_t size);
/* Keeps the first `length` bytes. */
void pd_buffer_truncate(pd_buffer *buffer, size_t length);

/* The contents with a NUL after them, valid until the buffer changes. */
const char *pd_buffer_text(pd_buffer *buffer);

/* Moves the contents out, and leaves `buffer` empty. */
pd_buffer pd_buffer_take(pd_buffer *buffer);

/* Frees the memory, and leaves the buffer ready for more. */
void pd_buffer_done(pd_buffer *buffer);
#define pd_autobuffer pd_cleanup(pd_buffer_done)
