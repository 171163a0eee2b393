/* The API's values as people read them. The text lives in the arena. */
#pragma once

#include "common/message/message.h"
#include "common/message/time.h"

/* Local time, or "never" for NULL. */
const char *format_time(pd_arena *arena, const Google__Protobuf__Timestamp *timestamp);

/* "a=1,b=2" */
const char *format_map(pd_arena *arena, pd_string_map map);
