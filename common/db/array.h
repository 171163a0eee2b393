/* Many values as one, so that a statement can insert many rows with unnest. */
#pragma once

#include "common/base/arena.h"
#include "common/db/value.h"

/* An array of `count` values, at least one, which all have the same type. They are copied. */
pd_db_value pd_db_array(const pd_db_value *items, size_t count, pd_arena *arena);

/* The same from plain values. */
pd_db_value pd_db_texts(char *const *texts, size_t count, pd_arena *arena);
pd_db_value pd_db_numbers(const uint64_t *numbers, size_t count, pd_arena *arena);
