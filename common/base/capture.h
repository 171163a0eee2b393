#pragma once

#include "common/base/buffer.h"

/* Runs the trusted program `argv[0]` with the given environment, and appends what it prints on
 * stdout. Fails unless it exits with 0 within a minute and 64 KiB. */
int pd_capture_output(const char *const *argv, const char *const *environment, pd_buffer *out,
                      pd_error *err);
