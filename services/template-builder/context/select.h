/* What a COPY's source stands for in a tree. */
#pragma once

#include "common/base/buffer.h"
#include "services/template-builder/context/tree.h"

struct pick {
    const struct entry *entry;
    const char *name; /* the last one in the path that matched, before any link was followed */
};

/* A zeroed list is empty and ready. */
struct picks {
    pd_buffer items; /* of struct pick */
    size_t work;     /* the entries that were looked at, which has a limit */
};

void picks_done(struct picks *picks);
void picks_add(struct picks *picks, struct pick pick);
size_t picks_count(const struct picks *picks);
struct pick picks_at(const struct picks *picks, size_t index);

/* Adds the matches of `pattern`, by name. The tree's root is the root for `..` and for links, so
 * neither leads out of it. With `follow`, a match that is a link to something stands for that.
 * A pattern without wildcards must match: PD_NOT_FOUND. */
int tree_select(const tree *from, const char *pattern, bool follow, struct picks *picks,
                pd_error *err);

/* The absolute form of `path`, seen from `directory`, without `.`, `..` or a slash at its end. */
char *path_clean(const char *directory, const char *path, pd_arena *arena);
