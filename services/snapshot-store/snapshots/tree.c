#include "services/snapshot-store/snapshots/tree.h"

#include "services/snapshot-store/chunks/fetch.h"

/* How many pages lie below one name in a node of this level. */
static uint64_t pages_below(unsigned level)
{
    uint64_t pages = 1;
    while (level-- > 0)
        pages *= FANOUT;
    return pages;
}

static size_t child_index(uint64_t page, unsigned level)
{
    return page / pages_below(level) % FANOUT;
}

int tree_resolve(const struct scope *scope, const uint64_t *pages, struct name *names, size_t count,
                 pd_error *err)
{
    pd_autofree struct name *distinct = pd_resize(NULL, count, sizeof *distinct);
    pd_autofree struct node *nodes = pd_resize(NULL, count, sizeof *nodes);
    pd_autofree size_t *node_of = pd_resize(NULL, count, sizeof *node_of);
    for (unsigned level = TREE_HEIGHT; level-- > 0;) {
        size_t found = 0;
        for (size_t i = 0; i < count; i++) {
            if (i == 0 || !name_equal(&names[i], &names[i - 1]))
                distinct[found++] = names[i];
            node_of[i] = found - 1;
        }
        if (fetch_nodes(scope, distinct, nodes, found, err) < 0)
            return -1;
        for (size_t i = 0; i < count; i++)
            names[i] = nodes[node_of[i]].children[child_index(pages[i], level)];
    }
    return 0;
}

void tree_edit(struct tree_editor *editor, const struct scope *scope, struct name top,
               tree_sink *sink, void *user)
{
    *editor = (struct tree_editor){scope, sink, user, top, TREE_HEIGHT};
}

/* The name that leads to `page` in the lowest open node. */
static struct name *current_slot(struct tree_editor *editor)
{
    unsigned level = editor->lowest;
    return level == TREE_HEIGHT
               ? &editor->top
               : &editor->open[level].node.children[child_index(editor->page, level)];
}

static void assign(struct tree_editor *editor, const struct name *name)
{
    if (editor->lowest < TREE_HEIGHT && !name_equal(current_slot(editor), name))
        editor->open[editor->lowest].changed = true;
    *current_slot(editor) = *name;
}

static bool is_empty(const struct node *node)
{
    for (size_t i = 0; i < FANOUT; i++)
        if (!name_is_zero(&node->children[i]))
            return false;
    return true;
}

static int close_lowest(struct tree_editor *editor, pd_error *err)
{
    unsigned level = editor->lowest++;
    const struct node *node = &editor->open[level].node;
    struct name name = {0};
    if (!editor->open[level].changed)
        return 0;
    if (!is_empty(node) && editor->sink(editor->user, node, &name, err) < 0)
        return -1;
    assign(editor, &name);
    return 0;
}

static bool lowest_covers(const struct tree_editor *editor, uint64_t page)
{
    uint64_t span = pages_below(editor->lowest + 1);
    return editor->page / span == page / span;
}

/* Makes the node of `level` above `page` the lowest open one. */
static int seek(struct tree_editor *editor, uint64_t page, unsigned level, pd_error *err)
{
    while (editor->lowest < level || !lowest_covers(editor, page))
        if (close_lowest(editor, err) < 0)
            return -1;
    for (editor->page = page; editor->lowest > level; editor->lowest--) {
        unsigned below = editor->lowest - 1;
        editor->open[below].changed = false;
        if (fetch_nodes(editor->scope, current_slot(editor), &editor->open[below].node, 1, err) < 0)
            return -1;
    }
    return 0;
}

int tree_set(struct tree_editor *editor, uint64_t page, const struct name *name, pd_error *err)
{
    if (seek(editor, page, 0, err) < 0)
        return -1;
    assign(editor, name);
    return 0;
}

int tree_clear(struct tree_editor *editor, uint64_t first, uint64_t end, pd_error *err)
{
    while (first < end) {
        unsigned level = TREE_HEIGHT;
        while (first % pages_below(level) != 0 || first + pages_below(level) > end)
            level--;
        if (seek(editor, first, level, err) < 0)
            return -1;
        assign(editor, &(struct name){0});
        first += pages_below(level);
    }
    return 0;
}

int tree_finish(struct tree_editor *editor, pd_error *err)
{
    return seek(editor, editor->page, TREE_HEIGHT, err);
}
