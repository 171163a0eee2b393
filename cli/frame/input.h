#pragma once

#include "common/base/arena.h"
#include "common/base/buffer.h"

/* Appends a file, or stdin for "-", to `out`. More than `limit` bytes is an error. */
int read_input(const char *path, size_t limit, pd_buffer *out, pd_error *err);
/* The same as pd_text_of_file gives it. NULL on failure. */
char *read_input_text(const char *path, size_t limit, pd_arena *arena, pd_error *err);

/* Takes the line end off each PADDOCK_ variable: a shell leaves it there when it sources a file
 * with CRLF. Call it before there are threads. */
void trim_own_variables(void);

/* A variable of the environment, or NULL if it is unset or empty. */
const char *read_variable(const char *name);
