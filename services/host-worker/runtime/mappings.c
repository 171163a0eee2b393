#include "services/host-worker/runtime/mappings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "common/base/text.h"

/* Reads a hexadecimal number, and steps over the one character that follows it. */
static uint64_t take_number(const char **text)
{
    char *end;
    uint64_t value = strtoull(*text, &end, 16);
    *text = *end ? end + 1 : end;
    return value;
}

/* A line starts "7f00-7f80 rw-p 00000000 00:2a". */
static bool parse_line(const char *line, dev_t device, ram_mapping *mapping)
{
    mapping->address = take_number(&line);
    mapping->length = take_number(&line) - mapping->address;
    if (!(line = pd_text_after(line, "rw-p ")))
        return false;
    mapping->offset = take_number(&line);
    uint64_t device_major = take_number(&line);
    return device_major == major(device) && take_number(&line) == minor(device);
}

static int by_offset(const void *a, const void *b)
{
    uint64_t first = ((const ram_mapping *)a)->offset, second = ((const ram_mapping *)b)->offset;
    return (first > second) - (first < second);
}

int ram_mappings_parse(const char *maps, dev_t device, uint64_t size, ram_mappings *found,
                       pd_error *err)
{
    found->count = 0;
    for (const char *line = maps, *end; (end = strchr(line, '\n')); line = end + 1) {
        ram_mapping mapping;
        if (!parse_line(line, device, &mapping))
            continue;
        if (found->count == MAX_RAM_MAPPINGS)
            return pd_fail(err, PD_INTERNAL, "the VMM has its guest's memory in too many pieces");
        found->each[found->count++] = mapping;
    }
    qsort(found->each, found->count, sizeof found->each[0], by_offset);
    uint64_t covered = 0;
    size_t i = 0;
    while (i < found->count && found->each[i].offset == covered &&
           found->each[i].length <= size - covered)
        covered += found->each[i++].length;
    if (i < found->count || covered != size)
        return pd_fail(err, PD_INTERNAL, "the VMM has not mapped its guest's memory as it should");
    return 0;
}
