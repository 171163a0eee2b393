#include "common/db/array.h"

#include <endian.h>

#include "common/base/buffer.h"

/* Postgres's OIDs: of a type, and of its arrays. */
static unsigned array_type(unsigned element)
{
    static const unsigned types[][2] = {
        {16, 1000}, {17, 1001}, {20, 1016}, {25, 1009}, {1184, 1185},
    };
    size_t i = 0;
    while (types[i][0] != element)
        pd_assert(++i < PD_COUNT(types));
    return types[i][1];
}

static void append_word(pd_buffer *out, size_t number)
{
    uint32_t word = htobe32((uint32_t)number);
    pd_buffer_append(out, &word, sizeof word);
}

pd_db_value pd_db_array(const pd_db_value *items, size_t count, pd_arena *arena)
{
    pd_assert(count > 0);
    /* Dimensions, whether nulls may be in it, the type, the length, and the first index. */
    const size_t header[] = {1, 1, items->type, count, 1};
    pd_autobuffer pd_buffer bytes = {0};
    for (size_t i = 0; i < PD_COUNT(header); i++)
        append_word(&bytes, header[i]);
    for (const pd_db_value *item = items; item < items + count; item++) {
        pd_assert(item->type == items->type);
        append_word(&bytes, item->null ? UINT32_MAX : item->length);
        if (!item->null)
            pd_buffer_append(&bytes, item->data ? item->data : item->fixed, item->length);
    }
    return (pd_db_value){array_type(items->type),
                         .data = pd_arena_copy(arena, bytes.data, bytes.length),
                         .length = bytes.length};
}

pd_db_value pd_db_texts(char *const *texts, size_t count, pd_arena *arena)
{
    pd_db_value *items = pd_arena_array(arena, count, sizeof *items);
    for (size_t i = 0; i < count; i++)
        items[i] = pd_db_text(texts[i]);
    return pd_db_array(items, count, arena);
}

pd_db_value pd_db_numbers(const uint64_t *numbers, size_t count, pd_arena *arena)
{
    pd_db_value *items = pd_arena_array(arena, count, sizeof *items);
    for (size_t i = 0; i < count; i++)
        items[i] = pd_db_int((int64_t)numbers[i]);
    return pd_db_array(items, count, arena);
}
