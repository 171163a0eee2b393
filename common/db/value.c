#include "common/db/value.h"

#include <endian.h>
#include <string.h>

/* Postgres's OIDs of its built-in types. */
enum { BOOL = 16, BYTEA = 17, INT8 = 20, INT2 = 21, INT4 = 23, TEXT = 25, TIMESTAMPTZ = 1184 };

/* Postgres counts time from the year 2000. */
#define EPOCH_US INT64_C(946684800000000)

pd_db_value pd_db_text(const char *text)
{
    return (pd_db_value){TEXT, .null = !text, .data = text, .length = text ? strlen(text) : 0};
}

pd_db_value pd_db_bytes(const void *data, size_t length)
{
    return (pd_db_value){BYTEA, .data = data, .length = length};
}

pd_db_value pd_db_int(int64_t number)
{
    pd_db_value value = {INT8, .length = sizeof number};
    uint64_t big_endian = htobe64((uint64_t)number);
    memcpy(value.fixed, &big_endian, sizeof big_endian);
    return value;
}

pd_db_value pd_db_bool(bool truth)
{
    return (pd_db_value){BOOL, .length = 1, .fixed = {truth}};
}

pd_db_value pd_db_time(int64_t unix_us)
{
    pd_db_value value = pd_db_int(unix_us - EPOCH_US);
    value.type = TIMESTAMPTZ;
    value.null = unix_us == 0;
    return value;
}

static const pd_db_value *take(pd_db_rows *rows)
{
    pd_assert(rows->next < rows->end);
    return rows->next++;
}

static const pd_db_value *take_typed(pd_db_rows *rows, unsigned type)
{
    const pd_db_value *cell = take(rows);
    pd_assert(cell->type == type);
    return cell;
}

static int64_t to_number(const pd_db_value *cell)
{
    const uint8_t *bytes = cell->data;
    uint64_t number = cell->length && bytes[0] >= 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < cell->length; i++)
        number = number << 8 | bytes[i];
    return (int64_t)number;
}

char *pd_db_next_text(pd_db_rows *rows)
{
    return (char *)take_typed(rows, TEXT)->data;
}

void *pd_db_next_bytes(pd_db_rows *rows, size_t *length)
{
    const pd_db_value *cell = take_typed(rows, BYTEA);
    *length = cell->length;
    return (void *)cell->data;
}

int64_t pd_db_next_int(pd_db_rows *rows)
{
    const pd_db_value *cell = take(rows);
    pd_assert(cell->type == INT2 || cell->type == INT4 || cell->type == INT8);
    return to_number(cell);
}

bool pd_db_next_bool(pd_db_rows *rows)
{
    return to_number(take_typed(rows, BOOL)) != 0;
}

int64_t pd_db_next_time(pd_db_rows *rows)
{
    const pd_db_value *cell = take_typed(rows, TIMESTAMPTZ);
    return cell->null ? 0 : to_number(cell) + EPOCH_US;
}
