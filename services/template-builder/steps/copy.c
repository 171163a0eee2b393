#include "services/template-builder/steps/copy.h"

#include <string.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "services/template-builder/context/unpack.h"
#include "services/template-builder/dockerfile/mode.h"
#include "services/template-builder/steps/files.h"
#include "services/template-builder/steps/transfer.h"

struct copying {
    struct bench *bench;
    const struct step *step;
    struct words sources;
    struct words bodies;    /* of the here-documents */
    const char *owner_name; /* or NULL */
    struct placement placement;

    const char *source_id; /* or else these two */
    const tree *context;
    struct picks picks;

    struct owner owner;
    size_t placed; /* sources */
    bool placed_file;
};

static void copying_done(struct copying *copying)
{
    picks_done(&copying->picks);
}

/* Files from a stage or an archive keep their owners and attributes. A context's are root's. */
static int place(struct copying *copying, struct guest *guest, const tree *from,
                 const struct picks *picks, bool as_they_are, pd_error *err)
{
    struct placement placement = copying->placement;
    placement.owner = as_they_are && !copying->owner_name ? NULL : &copying->owner;
    placement.keeps_attributes = as_they_are;
    copying->placed += picks_count(picks);
    for (size_t i = 0; i < picks_count(picks); i++)
        copying->placed_file |= !S_ISDIR(picks_at(picks, i).entry->mode);
    if (copying->placed > 1 && copying->placed_file && !placement.is_directory)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "several sources need a directory to go to; end the destination with /");
    return picks_count(picks) ? transfer_in(guest, from, picks, &placement, err) : 0;
}

static int place_from_disk(struct copying *copying, struct guest *guest, const char *source,
                           pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_cleanup(picks_done) struct picks picks = {0};
    const char *pattern = path_clean("/", source, &arena);
    struct guest *other = bench_sandbox(copying->bench, copying->source_id, err);
    if (!other)
        return -1;
    pd_auto(tree) tree *found = transfer_out(other, pattern, copying->bench->host->scratch, err);
    if (!found || tree_select(found, pattern, false, &picks, err) < 0)
        return pd_wrap(err, "--from=%.100s", copying->step->from);
    return place(copying, guest, found, &picks, true, err);
}

static int place_unpacked(struct copying *copying, struct guest *guest, struct pick pick,
                          pd_error *err)
{
    const struct walk_host *host = copying->bench->host;
    pd_auto(tree) tree *inner = NULL;
    if (pick.entry->content &&
        unpack_content(&(struct unpacking){host->scratch, host->interrupted}, copying->context,
                       pick.entry->content, &inner, err) < 0)
        return pd_wrap(err, "the archive %s", pick.name);
    pd_cleanup(picks_done) struct picks picks = {0};
    picks_add(&picks, inner ? (struct pick){tree_find(inner, ""), ""} : pick);
    return place(copying, guest, inner ? inner : copying->context, &picks, inner != NULL, err);
}

static int place_heredoc(struct copying *copying, struct guest *guest, const char *name,
                         const char *body, pd_error *err)
{
    pd_auto(tree) tree *one = tree_new(copying->bench->host->scratch, err);
    struct entry file = {"/file", S_IFREG | 0644, .modify_seconds = pd_wall_ms() / 1000};
    if (!one || tree_add(one, &file, err) < 0 || tree_add_data(one, body, strlen(body), err) < 0)
        return -1;
    tree_seal(one);
    pd_cleanup(picks_done) struct picks picks = {0};
    picks_add(&picks, (struct pick){tree_find(one, file.path), name});
    return place(copying, guest, one, &picks, false, err);
}

static int place_sources(struct copying *copying, struct guest *guest, pd_error *err)
{
    int result = 0;
    if (copying->source_id)
        for (size_t i = 0; result == 0 && i < copying->sources.count; i++)
            result = place_from_disk(copying, guest, copying->sources.items[i], err);
    else if (copying->step->unpacks)
        for (size_t i = 0; result == 0 && i < picks_count(&copying->picks); i++)
            result = place_unpacked(copying, guest, picks_at(&copying->picks, i), err);
    else
        result = place(copying, guest, copying->context, &copying->picks, false, err);
    for (size_t i = 0; result == 0 && i < copying->bodies.count; i++)
        result = place_heredoc(copying, guest, copying->step->heredocs[i].name,
                               copying->bodies.items[i], err);
    return result;
}

static int copy(struct guest *guest, void *user, pd_error *err)
{
    struct copying *copying = user;
    struct placement *placement = &copying->placement;
    int is_directory =
        placement->is_directory ? 1 : guest_has_directory(guest, placement->destination, err);
    placement->is_directory = is_directory > 0;
    if (is_directory < 0 || (copying->owner_name && accounts_find_owner(guest, copying->owner_name,
                                                                        &copying->owner, err) < 0))
        return -1;
    return place_sources(copying, guest, err);
}

static bool names_directory(const char *path)
{
    const char *last = strrchr(path, '/');
    last = last ? last + 1 : path;
    return !*last || strcmp(last, ".") == 0 || strcmp(last, "..") == 0;
}

static int expand_options(struct copying *copying, struct scope *scope, pd_error *err)
{
    const struct step *step = scope->step;
    struct placement *placement = &copying->placement;
    const char *destination = scope_expand(scope, step->words.items[step->words.count - 1], err);
    uint32_t mode = 0;
    if (!destination ||
        (step->user && !(copying->owner_name = scope_expand(scope, step->user, err))))
        return -1;
    if (step->mode && (!(placement->mode = scope_expand(scope, step->mode, err)) ||
                       mode_apply(placement->mode, &mode, err) < 0))
        return -1;
    if (!step->user && !step->line)
        copying->owner_name = scope_user(scope);
    placement->destination = scope_locate(scope, destination);
    placement->is_directory = names_directory(destination);
    return 0;
}

static int expand_sources(struct copying *copying, struct scope *scope, pd_error *err)
{
    const struct step *step = scope->step;
    for (size_t i = 0; i + 1 < step->words.count; i++) {
        const char *source = scope_expand(scope, step->words.items[i], err);
        if (!source || step_check_local(step, source, err) < 0)
            return -1;
        words_add(&copying->sources, source, scope->arena);
    }
    for (size_t i = 0; i < step->heredoc_count; i++) {
        const char *body = step->heredocs[i].body;
        if (step->heredocs[i].expands &&
            !(body = expand_text(body, &scope->variables, scope->arena, err)))
            return -1;
        words_add(&copying->bodies, body, scope->arena);
    }
    return 0;
}

static int select_sources(struct copying *copying, pd_error *err)
{
    const struct step *step = copying->step;
    if (!(copying->context = bench_context(copying->bench, step->upload, err)))
        return -1;
    pd_error cause;
    for (size_t i = 0; i < copying->sources.count; i++) {
        const char *source = copying->sources.items[i];
        if (tree_select(copying->context, source, step->line > 0, &copying->picks, &cause) == 0)
            continue;
        if (cause.code != PD_NOT_FOUND)
            return pd_fail_with(err, &cause);
        return pd_fail(err, PD_NOT_FOUND,
                       "the context has no '%.300s'; it is missing, outside, or in .dockerignore",
                       source);
    }
    return 0;
}

static void add_to_key(const struct copying *copying, struct key *key)
{
    key_add(key, copying->placement.destination);
    key_add_number(key, copying->placement.is_directory);
    key_add(key, copying->placement.mode);
    key_add(key, copying->owner_name);
    key_add_number(key, copying->step->unpacks);
    key_add_number(key, copying->bodies.count);
    for (size_t i = 0; i < copying->bodies.count; i++) {
        key_add(key, copying->step->heredocs[i].name);
        key_add(key, copying->bodies.items[i]);
    }
    key_add(key, copying->source_id);
    for (size_t i = 0; copying->source_id && i < copying->sources.count; i++)
        key_add(key, copying->sources.items[i]);
    if (copying->context)
        key_add_picks(key, copying->context, &copying->picks);
}

int step_copy(struct bench *bench, struct scope *scope, const char *source_id, pd_error *err)
{
    pd_cleanup(copying_done) struct copying copying = {bench, scope->step, .source_id = source_id};
    if (expand_options(&copying, scope, err) < 0 || expand_sources(&copying, scope, err) < 0 ||
        (scope->step->upload && select_sources(&copying, err) < 0))
        return -1;
    struct key key;
    key_begin(&key, scope->disk.id, "copy");
    add_to_key(&copying, &key);
    return bench_change_disk(bench, scope, &key, copy, &copying, err);
}
