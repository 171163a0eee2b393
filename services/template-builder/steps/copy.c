#include "services/template-builder/steps/copy.h"

#include <stdlib.h>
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

/* Files from a stage or an archive keep their owners and attributes. A context's are root's. */
static int place(copying *self, struct guest *guest, const tree *from, const struct picks *picks,
                 bool as_they_are, pd_error *err)
{
    struct placement placement = self->placement;
    placement.owner = as_they_are && !self->owner_name ? NULL : &self->owner;
    placement.keeps_attributes = as_they_are;
    self->placed += picks_count(picks);
    for (size_t i = 0; i < picks_count(picks); i++)
        self->placed_file |= !S_ISDIR(picks_at(picks, i).entry->mode);
    if (self->placed > 1 && self->placed_file && !placement.is_directory)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "several sources need a directory to go to; end the destination with /");
    return picks_count(picks) ? transfer_in(guest, from, picks, &placement, err) : 0;
}

static int place_from_disk(copying *self, struct guest *guest, const char *source, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_cleanup(picks_done) struct picks picks = {0};
    const char *pattern = path_clean("/", source, &arena);
    struct guest *other = bench_sandbox(self->bench, self->source_id, err);
    if (!other)
        return -1;
    pd_auto(tree) tree *found = transfer_out(other, pattern, self->bench->host->scratch, err);
    if (!found || tree_select(found, pattern, false, &picks, err) < 0)
        return pd_wrap(err, "--from=%.100s", self->step->from);
    return place(self, guest, found, &picks, true, err);
}

static int place_unpacked(copying *self, struct guest *guest, struct pick pick, pd_error *err)
{
    const struct walk_host *host = self->bench->host;
    pd_auto(tree) tree *inner = NULL;
    if (pick.entry->content && unpack_content(&(struct unpacking){host->scratch, host->interrupted},
                                              self->context, pick.entry->content, &inner, err) < 0)
        return pd_wrap(err, "the archive %s", pick.name);
    pd_cleanup(picks_done) struct picks picks = {0};
    picks_add(&picks, inner ? (struct pick){tree_find(inner, ""), ""} : pick);
    return place(self, guest, inner ? inner : self->context, &picks, inner != NULL, err);
}

static int place_heredoc(copying *self, struct guest *guest, const char *name, const char *body,
                         pd_error *err)
{
    pd_auto(tree) tree *one = tree_new(self->bench->host->scratch, err);
    struct entry file = {"/file", S_IFREG | 0644, .modify_seconds = pd_wall_ms() / 1000};
    if (!one || tree_add(one, &file, err) < 0 || tree_add_data(one, body, strlen(body), err) < 0)
        return -1;
    tree_seal(one);
    pd_cleanup(picks_done) struct picks picks = {0};
    picks_add(&picks, (struct pick){tree_find(one, file.path), name});
    return place(self, guest, one, &picks, false, err);
}

static int place_sources(copying *self, struct guest *guest, pd_error *err)
{
    int result = 0;
    if (self->source_id)
        for (size_t i = 0; result == 0 && i < self->sources.count; i++)
            result = place_from_disk(self, guest, self->sources.items[i], err);
    else if (self->step->unpacks)
        for (size_t i = 0; result == 0 && i < picks_count(&self->picks); i++)
            result = place_unpacked(self, guest, picks_at(&self->picks, i), err);
    else
        result = place(self, guest, self->context, &self->picks, false, err);
    for (size_t i = 0; result == 0 && i < self->bodies.count; i++)
        result =
            place_heredoc(self, guest, self->step->heredocs[i].name, self->bodies.items[i], err);
    return result;
}

static int copy(struct guest *guest, void *user, pd_error *err)
{
    copying *self = user;
    struct placement *placement = &self->placement;
    int is_directory =
        placement->is_directory ? 1 : guest_has_directory(guest, placement->destination, err);
    placement->is_directory = is_directory > 0;
    if (is_directory < 0 ||
        (self->owner_name && accounts_find_owner(guest, self->owner_name, &self->owner, err) < 0))
        return -1;
    return place_sources(self, guest, err);
}

static bool names_directory(const char *path)
{
    const char *last = strrchr(path, '/');
    last = last ? last + 1 : path;
    return !*last || strcmp(last, ".") == 0 || strcmp(last, "..") == 0;
}

static int expand_options(copying *self, struct scope *scope, pd_error *err)
{
    const struct step *step = self->step;
    struct placement *placement = &self->placement;
    const char *destination = scope_expand(scope, step->words.items[step->words.count - 1], err);
    uint32_t mode = 0;
    if (!destination || (step->user && !(self->owner_name = scope_expand(scope, step->user, err))))
        return -1;
    if (step->mode && (!(placement->mode = scope_expand(scope, step->mode, err)) ||
                       mode_apply(placement->mode, &mode, err) < 0))
        return -1;
    if (!step->user && !step->line)
        self->owner_name = scope_user(scope);
    placement->destination = scope_locate(scope, destination);
    placement->is_directory = names_directory(destination);
    return 0;
}

static int expand_sources(copying *self, struct scope *scope, pd_error *err)
{
    const struct step *step = self->step;
    for (size_t i = 0; i + 1 < step->words.count; i++) {
        const char *source = scope_expand(scope, step->words.items[i], err);
        if (!source || step_check_local(step, source, err) < 0)
            return -1;
        words_add(&self->sources, source, scope->arena);
    }
    for (size_t i = 0; i < step->heredoc_count; i++) {
        const char *body = step->heredocs[i].body;
        if (step->heredocs[i].expands &&
            !(body = expand_text(body, &scope->variables, scope->arena, err)))
            return -1;
        words_add(&self->bodies, body, scope->arena);
    }
    return 0;
}

static int select_sources(copying *self, pd_error *err)
{
    const struct step *step = self->step;
    if (!(self->context = bench_context(self->bench, step->upload, err)))
        return -1;
    pd_error cause;
    for (size_t i = 0; i < self->sources.count; i++) {
        const char *source = self->sources.items[i];
        if (tree_select(self->context, source, step->line > 0, &self->picks, &cause) == 0)
            continue;
        if (cause.code != PD_NOT_FOUND)
            return pd_fail_with(err, &cause);
        return pd_fail(err, PD_NOT_FOUND,
                       "the context has no '%.300s'; it is missing, outside, or in .dockerignore",
                       source);
    }
    return 0;
}

static void add_to_key(const copying *self, struct key *key)
{
    key_add(key, self->placement.destination);
    key_add_number(key, self->placement.is_directory);
    key_add(key, self->placement.mode);
    key_add(key, self->owner_name);
    key_add_number(key, self->step->unpacks);
    key_add_number(key, self->bodies.count);
    for (size_t i = 0; i < self->bodies.count; i++) {
        key_add(key, self->step->heredocs[i].name);
        key_add(key, self->bodies.items[i]);
    }
    key_add(key, self->source_id);
    key_add_number(key, self->sources.count);
    for (size_t i = 0; self->source_id && i < self->sources.count; i++)
        key_add(key, self->sources.items[i]);
    if (self->context)
        key_add_picks(key, self->context, &self->picks);
}

copying *copying_new(struct bench *bench, struct scope *scope, const struct step *step,
                     const char *source_id, struct key *key, pd_error *err)
{
    pd_auto(copying) copying *self = pd_new(copying);
    *self = (copying){bench, step, .source_id = source_id};
    if (expand_options(self, scope, err) < 0 || expand_sources(self, scope, err) < 0 ||
        (step->upload && select_sources(self, err) < 0))
        return NULL;
    add_to_key(self, key);
    return pd_take(self);
}

void copying_free(copying *self)
{
    picks_done(&self->picks);
    free(self);
}

const char *copying_destination(const copying *self)
{
    return self->placement.destination;
}

int copying_mount(copying *self, struct guest *guest, pd_error *err)
{
    self->placement.is_directory = false;
    if (self->sources.count > 0)
        return place_sources(self, guest, err);
    struct owner owner;
    if (accounts_find_owner(guest, self->owner_name, &owner, err) < 0)
        return -1;
    pd_auto(tree) tree *one = tree_new(self->bench->host->scratch, err);
    struct entry folder = {self->placement.destination, S_IFDIR, owner.uid, owner.gid};
    if (!one || tree_add(one, &folder, err) < 0)
        return -1;
    tree_seal(one);
    pd_cleanup(picks_done) struct picks picks = {0};
    picks_add(&picks, (struct pick){tree_find(one, ""), ""});
    return transfer_in(guest, one, &picks, &(struct placement){"/", .mode = self->placement.mode},
                       err);
}

int step_copy(struct bench *bench, struct scope *scope, const char *source_id, pd_error *err)
{
    struct key key;
    key_begin(&key, scope->disk.id, "copy");
    pd_auto(copying) copying *self = copying_new(bench, scope, scope->step, source_id, &key, err);
    return self ? bench_change_disk(bench, scope, &key, copy, self, err) : -1;
}
