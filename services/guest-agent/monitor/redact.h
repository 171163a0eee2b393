/* Keeps the values of environment variables out of the log. */
#pragma once

#include "common/message/message.h"

/* Shorter values, such as "1" or "on", are everywhere, and hide nothing. */
#define MIN_REDACTED_LENGTH 4

/* `text` with ${NAME} in place of each value, or of each line of a value that has several, and with
 * "?" for each NUL. A text that was `cut` short loses an end that may be the start of a value. */
char *redact(const char *text, size_t length, bool cut, const pd_string_map *environments,
             size_t count, pd_arena *arena);
