/* A volume in memory that runs the operations of filesystem.proto, without the store's limits. */
#pragma once

#include "paddock/internal/v1/filesystem.pb-c.h"

#include "common/base/arena.h"
#include "common/base/buffer.h"

typedef struct memory_volume memory_volume;

memory_volume *memory_volume_new(void);
void memory_volume_free(memory_volume *self);

/* The result is in `arena`. */
Paddock__Internal__V1__FsResult *
memory_volume_run(memory_volume *self, const Paddock__Internal__V1__FsOperation *operation,
                  pd_arena *arena);

/* For a file in the root, as another sandbox would: its contents as text, or NULL. */
const char *memory_volume_read(memory_volume *self, const char *file_name);
/* Makes it if need be, and leaves its times as they are. */
void memory_volume_write(memory_volume *self, const char *file_name, const char *text);
/* Files that have no name, and have not been released. */
size_t memory_volume_held(const memory_volume *self);
