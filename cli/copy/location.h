/* The two ends of a copy. */
#pragma once

#include "common/base/arena.h"

typedef struct location {
    const char *sandbox_id; /* NULL for a local path */
    const char *path;       /* "-" is stdin or stdout, if it is local */
} location;

/* "SANDBOX:PATH" is remote, and "SANDBOX:" its user's home. All else is local, "./a:b" too. */
location location_parse(pd_arena *arena, const char *text);

/* Where `source` lands, as with cp: inside `destination` if that is a folder or ends in a slash,
 * and otherwise under that name. A source that ends in "/." stands for what is in it. */
const char *copy_target(pd_arena *arena, const char *source, const char *destination,
                        bool destination_is_folder);
