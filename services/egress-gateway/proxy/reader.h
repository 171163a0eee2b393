/* Bounded reading of big-endian fields from a guest's bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A read past the end gives zero or nothing, and leaves it empty and `overrun`. */
typedef struct reader {
    const uint8_t *data;
    size_t left;
    bool overrun;
} reader;

static inline reader read_bytes(reader *from, size_t size)
{
    if (from->overrun || size > from->left)
        return *from = (reader){from->data, 0, true};
    reader part = {from->data, size};
    from->data += size;
    from->left -= size;
    return part;
}

static inline uint32_t read_number(reader *from, size_t width)
{
    reader digits = read_bytes(from, width);
    uint32_t number = 0;
    for (size_t i = 0; i < digits.left; i++)
        number = number << 8 | digits.data[i];
    return number;
}

/* Bytes that follow their length, which is `width` bytes wide. */
static inline reader read_vector(reader *from, size_t width)
{
    return read_bytes(from, read_number(from, width));
}
