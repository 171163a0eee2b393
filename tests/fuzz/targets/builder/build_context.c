/* A line with a COPY's source, and a build's context as an archive. Each entry must lie in a
 * directory of the tree, and nothing that is picked may lie outside it. */
#include <sys/stat.h>

#include "services/template-builder/context/select.h"
#include "services/template-builder/context/unpack.h"
#include "tests/fuzz/support/fuzz.h"

static const struct unpacking how = {.scratch = "/var/tmp"};

static void check_entry(const tree *files, const struct entry *entry, pd_arena *arena)
{
    require(*entry->path == '/' && fuzz_is_clean_path(entry->path));
    require(tree_find(files, entry->path) == entry);
    const char *parent =
        pd_arena_copy(arena, entry->path, (size_t)(strrchr(entry->path, '/') - entry->path));
    require(tree_find(files, parent) && S_ISDIR(tree_find(files, parent)->mode));
    require(!S_ISLNK(entry->mode) == !entry->link && !S_ISREG(entry->mode) == !entry->content);
    if (!entry->content || entry->content->size == 0)
        return;
    require(tree_read(files, entry->content, entry->content->size - 1, &(char){0}, 1, NULL) == 0);
    pd_auto(tree) tree *inner = NULL;
    pd_error err = {0};
    if (unpack_content(&how, files, entry->content, &inner, &err) < 0)
        fuzz_refused(&err);
}

static bool check_picks(const tree *files, const char *pattern)
{
    pd_cleanup(picks_done) struct picks picks = {0};
    pd_error err = {0};
    if (tree_select(files, pattern, strlen(pattern) % 2, &picks, &err) < 0)
        return fuzz_refused(&err);
    for (size_t i = 0; i < picks_count(&picks); i++) {
        struct pick pick = picks_at(&picks, i);
        require(tree_find(files, pick.entry->path) == pick.entry && !strchr(pick.name, '/'));
    }
    return true;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    const char *pattern = fuzz_line(&input, arena);
    const char *clean = path_clean("/work", pattern, arena);
    require(*clean == '/' && (!clean[1] || fuzz_is_clean_path(clean)));
    pd_autoclose int fd = fuzz_file(input);
    pd_error err = {0};
    pd_auto(tree) tree *files = unpack_descriptor(&how, fd, &err);
    if (!files)
        return fuzz_refused(&err);
    struct entries all = tree_below(files, tree_find(files, ""));
    for (size_t i = 0; i < all.count; i++)
        check_entry(files, all.items[i], arena);
    return check_picks(files, pattern);
}

FUZZ_PART("build_context", fuzz_one)
