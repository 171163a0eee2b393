/* Text as people paste it and editors save it. */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"

#define PD_NO_BREAK_SPACE "\xc2\xa0"

/* A copy without white space at either end, no-break spaces included. */
char *pd_trimmed(const char *text, pd_arena *arena);

/* A copy of a text file as editors save it: without a byte order mark, and with LF for its line
 * ends if those are all a lone CR. NULL if it is UTF-16, or holds a NUL. */
char *pd_text_of_file(const void *data, size_t length, pd_arena *arena, pd_error *err);

/* For a file whose own reader would only find nothing in it, as with PEM. Any other fault is left
 * to that reader, and a pipe is not touched. */
int pd_refuse_utf16(const char *path, pd_error *err);
