/* The tree that names a part's pages. A change makes new nodes up to the top, and shares the rest.
 */
#pragma once

#include "services/snapshot-store/format/root.h"
#include "services/snapshot-store/store.h"

/* For each page number, replaces the name of its tree's top in `names` with the page's own. */
int tree_resolve(const struct scope *scope, const uint64_t *pages, struct name *names, size_t count,
                 pd_error *err);

/* Stores a new node, and gives its name. */
typedef int tree_sink(void *user, const struct node *node, struct name *name, pd_error *err);

/* Holds one node a level, so changes must come in the order of their pages. */
struct tree_editor {
    const struct scope *scope;
    tree_sink *sink;
    void *user;
    struct name top;
    unsigned lowest; /* of the open levels; TREE_HEIGHT while none is */
    uint64_t page;   /* one that every open node covers */
    struct {
        struct node node;
        bool changed;
    } open[TREE_HEIGHT];
};

void tree_edit(struct tree_editor *editor, const struct scope *scope, struct name top,
               tree_sink *sink, void *user);
int tree_set(struct tree_editor *editor, uint64_t page, const struct name *name, pd_error *err);
/* Makes the pages from `first` up to `end` zeros, in a time that does not depend on their number.
 */
int tree_clear(struct tree_editor *editor, uint64_t first, uint64_t end, pd_error *err);
/* Afterwards `top` names the new tree. */
int tree_finish(struct tree_editor *editor, pd_error *err);
