/* Seccomp filters for a process that is about to become QEMU. */
#pragma once

#include "common/base/error.h"

/* Where QEMU must have its RAM file open, for reading only. Any path then stands for that file. */
enum { QEMU_MEMORY_FD = 0 };
#define QEMU_MEMORY_PATH "/memory"

/* Only lets QEMU make do with a RAM file that it cannot write. */
int qemu_filter_memory(pd_error *err);

/* The same, and refuses what QEMU has no use for. */
int qemu_filter_all(pd_error *err);
