#pragma once

#include "common/base/buffer.h"

/* Appends a file, or stdin for "-", to `out`. More than `limit` bytes is an error. */
int read_input(const char *path, size_t limit, pd_buffer *out, pd_error *err);
