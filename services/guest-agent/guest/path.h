#pragma once

#include <protobuf-c/protobuf-c.h>

#include "common/base/arena.h"

/* The absolute form of a path from a request, or NULL. `~`, relative and empty paths start at
 * `home`. As with a shell's `cd`, `..` drops the name before it without looking at the disk. */
char *path_resolve(ProtobufCBinaryData path, const char *home, pd_arena *arena, pd_error *err);

/* The directory that holds an absolute path from path_resolve. */
char *path_parent(const char *path, pd_arena *arena);

/* Before the loop opens a file that users control. A pipe or a device in its place would block the
 * loop. So would a link to a volume, and for good, since the loop serves those. It may be missing.
 */
int path_check_regular(const char *path, pd_error *err);
