#include "services/guest-agent/process/output.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 1024, GROWTH = 4 };

static size_t switch_count(const struct output *output)
{
    return output->switches.length / sizeof(uint64_t);
}

static uint64_t switch_at(const struct output *output, size_t index)
{
    return ((const uint64_t *)output->switches.data)[index];
}

static bool is_stderr_after(const struct output *output, size_t switches)
{
    return output->starts_in_stderr != (switches % 2 == 1);
}

struct output_piece output_reserve(struct output *output)
{
    /* It grows before it first wraps, so that no byte has to move within it. */
    if (output->end == output->capacity && output->capacity < OUTPUT_CAPACITY) {
        output->capacity = output->capacity ? output->capacity * GROWTH : FIRST_CAPACITY;
        output->ring = pd_resize(output->ring, output->capacity, 1);
    }
    size_t index = output->end % output->capacity;
    return (struct output_piece){output->ring + index, output->capacity - index};
}

void output_commit(struct output *output, size_t length, bool is_stderr)
{
    if (is_stderr != is_stderr_after(output, switch_count(output)))
        pd_buffer_append(&output->switches, &output->end, sizeof output->end);
    output->end += length;
    if (output->end - output->start > output->capacity)
        output->start = output->end - output->capacity;
    if (switch_count(output) > OUTPUT_MAX_SWITCHES)
        output->start = PD_MAX(output->start, switch_at(output, 0));
    while (switch_count(output) > 0 && switch_at(output, 0) <= output->start) {
        pd_buffer_consume(&output->switches, sizeof(uint64_t));
        output->starts_in_stderr = !output->starts_in_stderr;
    }
}

struct output_piece output_at(const struct output *output, uint64_t offset, size_t limit)
{
    pd_assert(offset >= output->start && offset < output->end);
    size_t passed = 0;
    for (size_t high = switch_count(output); passed < high;) {
        size_t middle = passed + (high - passed) / 2;
        if (switch_at(output, middle) <= offset)
            passed = middle + 1;
        else
            high = middle;
    }
    uint64_t stop = passed < switch_count(output) ? switch_at(output, passed) : output->end;
    size_t index = offset % output->capacity;
    size_t length = PD_MIN(stop - offset, output->capacity - index);
    return (struct output_piece){output->ring + index, PD_MIN(length, limit),
                                 is_stderr_after(output, passed)};
}

void output_discard(struct output *output)
{
    free(output->ring);
    pd_buffer_done(&output->switches);
    *output = (struct output){.start = output->end, .end = output->end};
}
