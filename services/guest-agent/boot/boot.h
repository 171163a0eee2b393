/* What an init system would do. */
#pragma once

#include "common/base/error.h"

/* Turns the initramfs into a running system on the root disk. Call it before any thread starts:
 * it blocks every signal. */
int boot(pd_error *err);

/* Waits for the kernel to make a device that matches `pattern`. The caller frees its path. */
char *boot_await_device(const char *pattern, pd_error *err);
