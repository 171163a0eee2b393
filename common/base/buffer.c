#include "common/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t consumed(const pd_buffer *buffer)
{
    return buffer->memory ? (size_t)(buffer->data - buffer->memory) : 0;
}

uint8_t *pd_buffer_reserve(pd_buffer *buffer, size_t size)
{
    pd_assert(size < SIZE_MAX / 4);
    size_t skipped = consumed(buffer);
    if (buffer->memory && skipped + buffer->length + size <= buffer->capacity)
        return buffer->data + buffer->length;

    if (buffer->memory && skipped)
        memmove(buffer->memory, buffer->data, buffer->length);
    /* Room for as much again as is held, so that moving and growing cost a constant per byte. */
    size_t wanted = 2 * buffer->length + size;
    if (!buffer->memory || wanted > buffer->capacity) {
        buffer->memory = pd_resize(buffer->memory, wanted, 1);
        buffer->capacity = wanted;
    }
    buffer->data = buffer->memory;
    return buffer->data + buffer->length;
}

void pd_buffer_commit(pd_buffer *buffer, size_t size)
{
    pd_assert(size <= buffer->capacity - consumed(buffer) - buffer->length);
    buffer->length += size;
}

void pd_buffer_append(pd_buffer *buffer, const void *data, size_t size)
{
    if (size == 0)
        return;
    memcpy(pd_buffer_reserve(buffer, size), data, size);
    buffer->length += size;
}

void pd_buffer_append_text(pd_buffer *buffer, const char *text)
{
    pd_buffer_append(buffer, text, strlen(text));
}

void pd_buffer_printf(pd_buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    pd_assert(length >= 0);

    char *room = (char *)pd_buffer_reserve(buffer, (size_t)length + 1);
    va_start(args, format);
    (void)vsnprintf(room, (size_t)length + 1, format, args);
    va_end(args);
    buffer->length += (size_t)length;
}

void pd_buffer_consume(pd_buffer *buffer, size_t size)
{
    pd_assert(size <= buffer->length);
    buffer->length -= size;
    buffer->data = buffer->length ? buffer->data + size : buffer->memory;
}

void pd_buffer_truncate(pd_buffer *buffer, size_t length)
{
    pd_assert(length <= buffer->length);
    buffer->length = length;
}

const char *pd_buffer_text(pd_buffer *buffer)
{
    *pd_buffer_reserve(buffer, 1) = '\0';
    return (const char *)buffer->data;
}

pd_buffer pd_buffer_take(pd_buffer *buffer)
{
    pd_buffer taken = *buffer;
    *buffer = (pd_buffer){0};
    return taken;
}

void pd_buffer_done(pd_buffer *buffer)
{
    free(buffer->memory);
    *buffer = (pd_buffer){0};
}
