#include "services/snapshot-store/format/name.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/memory.h"
#include "common/base/text.h"

enum { FIRST_CAPACITY = 256 };

bool page_is_blank(const uint8_t page[PAGE_BYTES])
{
    return page[0] == 0 && memcmp(page, page + 1, PAGE_BYTES - 1) == 0;
}

bool name_is_zero(const struct name *name)
{
    return !(name->bytes[NAME_BYTES - 1] & NAME_PRESENT);
}

bool name_is_shared(const struct name *name)
{
    return name->bytes[NAME_BYTES - 1] & NAME_SHARED;
}

bool name_equal(const struct name *a, const struct name *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

struct name_text name_to_text(const struct name *name)
{
    struct name_text hex;
    pd_hex_encode(hex.text, name, sizeof *name);
    return hex;
}

uint64_t name_hash(const struct name *name)
{
    uint64_t hash;
    memcpy(&hash, name, sizeof hash);
    return hash;
}

/* Where the name is, or else where it belongs. */
static struct name *slot_of(const struct name_set *set, const struct name *name)
{
    size_t index = name_hash(name) & (set->capacity - 1);
    while (!name_is_zero(&set->slots[index]) && !name_equal(&set->slots[index], name))
        index = (index + 1) & (set->capacity - 1);
    return &set->slots[index];
}

bool name_set_has(const struct name_set *set, const struct name *name)
{
    return set->count > 0 && !name_is_zero(slot_of(set, name));
}

static void grow(struct name_set *set)
{
    struct name_set larger = {NULL, PD_MAX(2 * set->capacity, FIRST_CAPACITY), set->count};
    larger.slots = pd_alloc_array(larger.capacity, sizeof *larger.slots);
    for (size_t i = 0; i < set->capacity; i++)
        if (!name_is_zero(&set->slots[i]))
            *slot_of(&larger, &set->slots[i]) = set->slots[i];
    free(set->slots);
    *set = larger;
}

bool name_set_add(struct name_set *set, const struct name *name)
{
    if (4 * set->count >= 3 * set->capacity)
        grow(set);
    struct name *slot = slot_of(set, name);
    if (!name_is_zero(slot))
        return false;
    *slot = *name;
    set->count++;
    return true;
}

void name_set_done(struct name_set *set)
{
    free(set->slots);
    *set = (struct name_set){0};
}
