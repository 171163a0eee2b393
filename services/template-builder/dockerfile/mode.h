/* The value of --chmod: octal, or symbolic as for chmod(1). */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

/* Changes the permissions in `mode`, an st_mode. Whether it fails depends on `change` alone. */
int mode_apply(const char *change, uint32_t *mode, pd_error *err);
