/* The options that the running kernel was built with. */
#pragma once

#include "common/base/arena.h"

/* Where they are, if they are anywhere. */
const char *kernel_config_path(pd_arena *arena);

/* Sets `missing` to the first of `options`, which NULL ends, that is neither built in nor a module;
 * or to NULL. The file may be compressed. Returns -1 if it cannot be read. */
int kernel_config_find_missing(const char *path, const char *const *options, const char **missing);
