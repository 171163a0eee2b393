/* Undoes one layer of gzip, bzip2, xz or zstd, in bounded memory. Other bytes pass as they are. */
#pragma once

#include <sys/types.h>

#include "services/template-builder/context/tree.h"

/* The next bytes, which last until the next call: their count, 0 at the end, or -1. The first call
 * must give enough of them to tell the format by. */
typedef ssize_t packed_source(void *user, const void **data, pd_error *err);

typedef struct decompressor decompressor;

decompressor *decompressor_new(packed_source *source, void *user);
void decompressor_free(decompressor *self);
PD_DEFINE_CLEANUP(decompressor, decompressor_free)

/* Returns as a packed_source does. Damage is INVALID_ARGUMENT, and a limit RESOURCE_EXHAUSTED. */
ssize_t decompressor_read(decompressor *self, const void **data, pd_error *err);
