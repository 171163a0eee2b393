/* Tar files whose sizes and checksums are right, which a fuzzer's own would not be. */
#pragma once

#include "tests/fuzz/support/fuzz.h"

/* A file in memory, which the caller closes. Its entries are the input's parts. Each is a line
 * with a kind and a name, and then a file's contents or a link's target:
 *
 *     f NAME   a file, set-uid       d NAME   a directory      p NAME   a pipe
 *     l NAME   a symbolic link       h NAME   a hard link */
int fuzz_tar(fuzz_bytes input, pd_arena *arena);
