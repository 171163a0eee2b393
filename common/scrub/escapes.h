/* Reads text in which any character may be percent-encoded or JSON-escaped. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Besides letters and digits, what no part of a URL needs to encode. */
#define PD_URL_UNRESERVED "-._~"

enum { PD_PERCENT_ESCAPES = 1, PD_JSON_ESCAPES = 2, PD_ALL_ESCAPES = 3 };

typedef struct pd_character {
    uint8_t bytes[4];
    size_t count;
    size_t written_size;
} pd_character;

/* False if it takes more input to tell. With `last`, that is so only for no input at all. A sign
 * that begins no escape stands for itself. */
bool pd_read_character(const uint8_t *data, size_t length, unsigned escapes, bool last,
                       pd_character *read);
