/* A sealed value in one of the volumes' tables. It opens only in the place it was sealed for. */
#pragma once

#include "common/base/arena.h"
#include "services/snapshot-store/format/keys.h"

/* The result is in `arena`. */
struct span record_seal(const struct keys *keys, struct span place, struct span plain,
                        pd_arena *arena);

/* `plain` is in `arena`, with a NUL after it. Fails with reason VOLUME_DAMAGED if a bit is wrong.
 */
int record_open(const struct keys *keys, struct span place, struct span sealed, struct span *plain,
                pd_arena *arena, pd_error *err);

struct span span_of_text(const char *text);
