/* Goes through a tree depth first and sorted by name, at the caller's pace. */
#pragma once

#include <stdbool.h>

#include "common/base/buffer.h"

/* A zeroed walk is at its end. */
struct walk {
    struct walk_level *level;
    unsigned depth;    /* of the current entry: 1 directly below the root */
    bool is_directory; /* whether the current entry is one, and no link to one */
    pd_buffer path;
};

int walk_begin(struct walk *walk, const char *root, pd_error *err);

/* The absolute path of the next entry, valid until the next call, or NULL at the end. */
const char *walk_next(struct walk *walk);

/* Has the entries of the current directory come next. One that has gone, or that even root may not
 * read, counts as empty. */
int walk_enter(struct walk *walk, pd_error *err);

void walk_done(struct walk *walk);
