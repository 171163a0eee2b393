#include "services/tool-gateway/catalogue/catalogue.h"

#include <stdlib.h>
#include <string.h>

#include "services/tool-gateway/catalogue/listing.h"

enum { MAX_CATALOGUES = 256, MAX_VIEWS = 256, PAGE_TOOLS = 200 };
#define PAGE_BYTES PD_MIB

struct entry {
    char *exposed_name;
    char *policy_name;
    size_t size; /* of its definition */
};

struct catalogue {
    int64_t revision;
    pd_buffer entries; /* by exposed name, and numbered as in the index */
    size_t count;
    word_index *index;
    shelf *views; /* of bitsets, by what a policy offers */
    pd_arena arena;
};

static const struct entry *entries_of(const struct catalogue *catalogue)
{
    return (const struct entry *)catalogue->entries.data;
}

static void free_catalogue(void *thing)
{
    struct catalogue *catalogue = thing;
    shelf_free(catalogue->views);
    index_free(catalogue->index);
    pd_buffer_done(&catalogue->entries);
    pd_arena_done(&catalogue->arena);
    free(catalogue);
}

shelf *catalogues_new(void)
{
    return shelf_new(MAX_CATALOGUES, free_catalogue);
}

const char *policy_name_of(const Paddock__V1__Tool *tool, pd_arena *arena)
{
    return pd_arena_format(arena, "%s/%s", tool->server, tool->name);
}

static void add_entry(void *user, const struct tool_summary *tool)
{
    struct catalogue *catalogue = user;
    struct entry entry = {pd_arena_strdup(&catalogue->arena, tool->exposed_name),
                          pd_arena_strdup(&catalogue->arena, tool->policy_name), tool->size};
    pd_buffer_append(&catalogue->entries, &entry, sizeof entry);
    catalogue->count++;
    index_add(catalogue->index, tool->policy_name, tool->text);
}

/* The revision is read first, so the tools are at least that new. */
static void *load(void *user, pd_error *err)
{
    const struct reader *reader = user;
    struct catalogue *catalogue = pd_new(struct catalogue);
    *catalogue = (struct catalogue){.index = index_new(), .views = shelf_new(MAX_VIEWS, free)};
    if (tables_revision(&reader->tables, &catalogue->revision, err) < 0 ||
        tools_summarize(&reader->tables, add_entry, catalogue, err) < 0) {
        free_catalogue(catalogue);
        return NULL;
    }
    index_seal(catalogue->index);
    return catalogue;
}

struct view {
    const pd_policy *policy;
    const struct catalogue *catalogue;
    const bitset *visible;
    shelved *taken[2]; /* those two */
};

static void view_done(struct view *view)
{
    for (size_t i = PD_COUNT(view->taken); i-- > 0;)
        if (view->taken[i])
            shelf_give_back(pd_take(view->taken[i]));
}

static void *find_visible(void *user, pd_error *err)
{
    (void)err;
    const struct view *view = user;
    bitset *visible = pd_alloc_array(BITSET_WORDS(view->catalogue->count), sizeof(bitset));
    for (size_t i = 0; i < view->catalogue->count; i++)
        if (!view->policy ||
            pd_policy_offers_tool(view->policy, entries_of(view->catalogue)[i].policy_name))
            bitset_add(visible, i);
    return visible;
}

static int view_open(struct view *view, const struct reader *reader, pd_error *err)
{
    *view = (struct view){reader->policy};
    int64_t revision;
    if (tables_revision(&reader->tables, &revision, err) < 0)
        return -1;
    for (;; view_done(view)) {
        if (!(view->taken[0] = shelf_take(reader->gateway->catalogues, reader->tables.tenant_id,
                                          load, (void *)reader, err)))
            return -1;
        view->catalogue = view->taken[0]->thing;
        if (view->catalogue->revision >= revision)
            break;
        shelf_discard(view->taken[0]);
    }
    pd_autobuffer pd_buffer offer = {0};
    if (reader->policy)
        pd_policy_describe_offer(reader->policy, &offer);
    view->taken[1] =
        shelf_take(view->catalogue->views, digest_of(pd_buffer_text(&offer), reader->tables.arena),
                   find_visible, view, err);
    view->visible = view->taken[1]->thing;
    return 0;
}

/* The tables may have changed since the view was made, so each tool is judged once more. */
static int read_tools(const struct reader *reader, char **names, size_t count,
                      struct tool_list *found, pd_error *err)
{
    if (tools_find(&reader->tables, names, count, found, err) < 0)
        return -1;
    size_t kept = 0;
    for (size_t i = 0; i < found->count; i++) {
        Paddock__V1__Tool *tool = found->items[i];
        if (tool->state == TOOL_STATE(ACCEPTED) &&
            (!reader->policy ||
             pd_policy_offers_tool(reader->policy, policy_name_of(tool, reader->tables.arena))))
            found->items[kept++] = tool;
    }
    found->count = kept;
    return 0;
}

static size_t first_after(const struct catalogue *catalogue, const char *name)
{
    size_t low = 0, high = catalogue->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(entries_of(catalogue)[middle].exposed_name, name) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int catalogue_list(const struct reader *reader, const char *after, struct tool_list *found,
                   const char **last, pd_error *err)
{
    pd_cleanup(view_done) struct view view;
    if (view_open(&view, reader, err) < 0)
        return -1;
    char *names[PAGE_TOOLS];
    size_t count = 0, bytes = 0;
    *last = NULL;
    for (size_t i = first_after(view.catalogue, after ? after : ""); i < view.catalogue->count;
         i++) {
        if (!bitset_has(view.visible, i))
            continue;
        if (count == PAGE_TOOLS || bytes >= PAGE_BYTES) {
            *last = pd_arena_strdup(reader->tables.arena, names[count - 1]);
            break;
        }
        names[count++] = entries_of(view.catalogue)[i].exposed_name;
        bytes += entries_of(view.catalogue)[i].size;
    }
    return read_tools(reader, names, count, found, err);
}

int catalogue_search(const struct reader *reader, const char *query, uint64_t limit,
                     struct tool_list *found, size_t *matching, pd_error *err)
{
    if (!*query || strlen(query) > MAX_QUERY || limit > MAX_HITS)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "give a query of 1 to %d bytes, and a limit of at most %d", MAX_QUERY,
                       MAX_HITS);
    pd_cleanup(view_done) struct view view;
    if (view_open(&view, reader, err) < 0)
        return -1;
    struct hits hits =
        index_search(view.catalogue->index, view.visible, query, limit ? limit : DEFAULT_HITS);
    *matching = hits.matching;
    char *names[MAX_HITS];
    size_t count = 0;
    for (size_t bytes = 0; count < hits.count && bytes < PAGE_BYTES; count++) {
        names[count] = entries_of(view.catalogue)[hits.numbers[count]].exposed_name;
        bytes += entries_of(view.catalogue)[hits.numbers[count]].size;
    }
    return read_tools(reader, names, count, found, err);
}
