/* The newest output of a process: stdout and stderr as one run of numbered bytes. */
#pragma once

#include <stdbool.h>

#include "common/base/buffer.h"

#define OUTPUT_CAPACITY PD_MIB
/* Output that changes between its two streams more often than this is kept for less long. */
#define OUTPUT_MAX_SWITCHES 32768

/* A zeroed one is empty and ready. It holds the offsets from `start` up to `end`. */
struct output {
    uint64_t start;
    uint64_t end;
    uint8_t *ring;
    size_t capacity;
    bool starts_in_stderr;
    pd_buffer switches; /* the offsets, after `start`, at which the stream changes */
};

struct output_piece {
    uint8_t *data;
    size_t length;
    bool is_stderr;
};

/* Room for at least one more byte. After writing into it, say how many with output_commit. */
struct output_piece output_reserve(struct output *output);
void output_commit(struct output *output, size_t length, bool is_stderr);

/* Up to `limit` bytes of one stream, from an offset that is held. Valid until the next change. */
struct output_piece output_at(const struct output *output, uint64_t offset, size_t limit);

/* Frees the bytes and keeps `end`. Nothing may be added afterwards. */
void output_discard(struct output *output);
