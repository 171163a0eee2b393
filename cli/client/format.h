/* The API's values as people read them. The text lives in the arena. */
#pragma once

#include "common/message/message.h"
#include "common/message/time.h"
#include "paddock/v1/sandboxes.pb-c.h"

/* By the numbers of paddock.v1.Role, from ROLE_READ_ONLY on; ended by NULL. */
extern const char *const role_names[];

/* Local time, or "never" for NULL. */
const char *format_time(pd_arena *arena, const Google__Protobuf__Timestamp *timestamp);

/* `names` are those of an enum's values from 1 on, and end with NULL. */
const char *format_enum(const char *const *names, unsigned value);

const char *format_count(pd_arena *arena, uint64_t count);

/* "17.2 MiB" */
const char *format_bytes(pd_arena *arena, uint64_t bytes);

/* "1h30m", as options take it. */
const char *format_duration(pd_arena *arena, int64_t milliseconds);

const char *format_shape(pd_arena *arena, const Paddock__V1__Shape *shape);

/* "a,b" */
const char *format_list(pd_arena *arena, char *const *items, size_t count);

/* "a=1,b=2" */
const char *format_map(pd_arena *arena, pd_string_map map);
