/* Reads text in which any character may be percent-encoded or JSON-escaped. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Besides letters and digits, what no part of a URL needs to encode. */
#define URL_UNRESERVED "-._~"

enum { PERCENT_ESCAPES = 1, JSON_ESCAPES = 2, ALL_ESCAPES = 3 };

typedef struct character {
    uint8_t bytes[4];
    size_t count;
    size_t written_size;
} character;

/* False if it takes more input to tell. With `last`, that is so only for no input at all. A sign
 * that begins no escape stands for itself. */
bool read_character(const uint8_t *data, size_t length, unsigned escapes, bool last,
                    character *read);
