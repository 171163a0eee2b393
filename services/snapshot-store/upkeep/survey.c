#include "services/snapshot-store/upkeep/survey.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "services/snapshot-store/chunks/fetch.h"

bool survey_has(const struct survey *survey, const struct name *name)
{
    return name_set_has(name_is_shared(name) ? &survey->shared : &survey->own, name);
}

static bool is_new(const struct survey *survey, const struct name *name)
{
    return !name_is_zero(name) && (survey->follows_shared || !name_is_shared(name)) &&
           !survey_has(survey, name);
}

static void note(struct survey *survey, const struct name *name, size_t bytes_read)
{
    if (name_set_add(name_is_shared(name) ? &survey->shared : &survey->own, name) && bytes_read) {
        survey->chunks_read++;
        survey->bytes_read += bytes_read;
    }
}

static int visit_pages(struct survey *survey, const struct scope *scope, const struct node *leaves,
                       size_t leaf_count, pd_error *err)
{
    pd_autofree struct wanted *pages = pd_alloc_array(leaf_count * FANOUT, sizeof *pages);
    size_t count = 0;
    for (size_t leaf = 0; leaf < leaf_count; leaf++)
        for (size_t i = 0; i < FANOUT; i++)
            if (is_new(survey, &leaves[leaf].children[i]))
                pages[count++].name = leaves[leaf].children[i];
    if (survey->reads_pages && fetch_chunks(scope, pages, count, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        note(survey, &pages[i].name, pages[i].size);
    return 0;
}

/* Visits up to FANOUT nodes of one level, and all below them. */
static int visit(struct survey *survey, const struct scope *scope, const struct name *names,
                 size_t name_count, unsigned level, pd_error *err)
{
    struct name fresh[FANOUT];
    struct node nodes[FANOUT];
    size_t count = 0;
    for (size_t i = 0; i < name_count; i++)
        if (is_new(survey, &names[i]))
            fresh[count++] = names[i];
    if (store_check_running(survey->store, err) < 0 ||
        fetch_nodes(scope, fresh, nodes, count, err) < 0 ||
        (level == 0 && visit_pages(survey, scope, nodes, count, err) < 0))
        return -1;
    for (size_t i = 0; i < count; i++) {
        if (level > 0 && visit(survey, scope, nodes[i].children, FANOUT, level - 1, err) < 0)
            return -1;
        note(survey, &fresh[i], sizeof nodes[i]);
    }
    return 0;
}

int survey_snapshot(struct survey *survey, const struct snapshot_row *row, pd_error *err)
{
    if (!pd_text_equal(survey->tenant, row->key.tenant)) {
        name_set_done(&survey->own);
        free(survey->tenant);
        survey->tenant = pd_strdup(row->key.tenant);
    }
    autosnapshot snapshot = {0};
    if (snapshot_open_row(&snapshot, survey->store, row, err) < 0)
        return -1;
    snapshot.scope.uncached = true;
    return visit(survey, &snapshot.scope, snapshot.root.trees, PART_SLOTS, TREE_HEIGHT - 1, err);
}

void survey_done(struct survey *survey)
{
    name_set_done(&survey->shared);
    name_set_done(&survey->own);
    free(survey->tenant);
}
