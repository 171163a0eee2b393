#include "services/template-builder/work/bench.h"

#include <string.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "common/template/stock.h"
#include "services/template-builder/oci/reference.h"
#include "services/template-builder/policy/digest.h"
#include "services/template-builder/policy/request.h"
#include "services/template-builder/steps/walk.h"
#include "services/template-builder/tables/builds.h"
#include "services/template-builder/tables/cache.h"
#include "services/template-builder/work/pull.h"
#include "services/template-builder/work/sandbox.h"
#include "services/template-builder/work/upload.h"
#include "services/template-builder/work/workshop.h"

struct bench {
    struct job *job;
    const Paddock__V1__Recipe *given;
    build_log *log;
    Paddock__V1__Build *summary;
    pd_map disks;              /* of struct known_disk, by the id that the walk has */
    Paddock__V1__Shape *least; /* what suits every template that it has started from */
};

struct known_disk {
    const char *stock_template; /* NULL if the id is a snapshot's */
    uint32_t default_mib;
};

static const char *note_disk(struct bench *bench, const char *id, struct known_disk disk)
{
    struct known_disk *copy = pd_arena_new(&bench->job->arena, struct known_disk);
    *copy = disk;
    pd_map_put(&bench->disks, id, copy);
    return id;
}

static Paddock__V1__Shape *shape_for(const struct bench *bench, const char *disk_id)
{
    const struct known_disk *disk = pd_map_get(&bench->disks, disk_id);
    Paddock__V1__Shape fallback = *bench->least;
    fallback.disk_mib = disk->default_mib;
    return shape_settle(bench->given->shape, &fallback, &bench->job->arena);
}

/* What that template starts may need all of its shape. `shape` may be NULL. */
static void inherit_shape(struct bench *bench, const Paddock__V1__Shape *shape)
{
    if (!shape)
        return;
    bench->least->vcpus = PD_MAX(bench->least->vcpus, shape->vcpus);
    bench->least->memory_mib = PD_MAX(bench->least->memory_mib, shape->memory_mib);
}

static Paddock__V1__RegistryCredentials *credentials_for(const struct bench *bench,
                                                         const char *text)
{
    pd_arena *arena = &bench->job->arena;
    const char *default_registry = bench->job->builder->settings->images.default_registry;
    reference parsed;
    if (reference_parse(text, default_registry, arena, &parsed, NULL) < 0)
        return NULL;
    for (size_t i = 0; i < bench->given->n_credentials; i++)
        if (pd_text_equal(registry_name_parse(bench->given->credentials[i]->key, arena),
                          parsed.registry))
            return bench->given->credentials[i]->value;
    return NULL;
}

static int find_image(struct bench *bench, const Paddock__V1__ImageSource *given, struct disk *base,
                      pd_error *err)
{
    Paddock__V1__ImageSource source = *given;
    if (!source.credentials)
        source.credentials = credentials_for(bench, source.reference);
    struct conversion found;
    if (pull_image(bench->job, &source, bench->log, &found, err) < 0)
        return -1;
    bench->summary->stored_bytes += found.stored_bytes;
    base->id = note_disk(bench, found.origin.snapshot_id,
                         (struct known_disk){.default_mib = disk_mib_for_image(found.disk_mib)});
    base->config = pd_message_copy(&bench->job->arena, &found.origin.config->base);
    base->origin = found.name.pinned;
    return 0;
}

static void use_stock(struct bench *bench, const char *name,
                      const Paddock__Internal__V1__TemplateRecord *record, struct disk *base)
{
    pd_arena *arena = &bench->job->arena;
    uint32_t disk_mib = record->shape ? record->shape->disk_mib : DEFAULT_DISK_MIB;
    inherit_shape(bench, record->shape);
    base->id = note_disk(bench, pd_arena_format(arena, "stock %s %s", name, record->digest),
                         (struct known_disk){name, disk_mib});
    base->config = pd_message_new(arena, &paddock__v1__template_config__descriptor);
    base->config->user = record->user;
    base->config->workdir = record->workdir;
    base->config->start_argv = record->start_argv;
    base->config->n_start_argv = record->n_start_argv;
    base->config->ready_argv = record->ready_argv;
    base->config->n_ready_argv = record->n_ready_argv;
    pd_message_put_all(&base->config->base, "env", PD_STRING_MAP(record, env), arena);
    base->origin = name;
}

static int explain_missing(const Workshop *workshop, const char *name, pd_error *err)
{
    if (err->code != PD_NOT_FOUND)
        return -1;
    if (workshop->is_snapshot)
        return pd_fail_reason(err, err->code, err->reason,
                              "'%s' is a snapshot; a build starts from a template or an image",
                              name);
    if (workshop->n_runtimes == 0)
        return pd_fail(err, PD_UNAVAILABLE, "no host is ready to offer '%s'", name);
    const char *remedy = workshop_stock(workshop, name) ? NULL : pd_stock_remedy(name);
    return remedy ? pd_fail_reason(err, err->code, err->reason, "%s; %s", err->message, remedy)
                  : -1;
}

static int find_template(struct bench *bench, const char *text, struct disk *base, pd_error *err)
{
    struct job *job = bench->job;
    struct template_name name;
    Workshop *workshop;
    if (template_name_parse(text, &job->arena, &name, err) < 0 ||
        workshop_describe(job->builder, &job->scope, name.name, &workshop, err) < 0)
        return -1;
    const Paddock__Internal__V1__TemplateRecord *stock = workshop_stock(workshop, name.name);
    if (stock && !name.tag) {
        use_stock(bench, name.name, stock, base);
        return 0;
    }
    struct built built;
    if (builds_resolve(&job->scope, name, &built, err) < 0)
        return explain_missing(workshop, name.name, err);
    inherit_shape(bench, built.shape);
    base->id = note_disk(bench, built.origin.snapshot_id,
                         (struct known_disk){.default_mib = built.shape->disk_mib});
    base->config = pd_message_copy(&job->arena, &built.origin.config->base);
    base->origin = pd_arena_format(&job->arena, "%s:%s", built.template, built.id);
    return leases_pin(&job->scope, job->id, base->id, err);
}

static int find_base(void *user, const Paddock__V1__ImageSource *source, const char *template,
                     pd_arena *arena, struct disk *base, pd_error *err)
{
    (void)arena;
    struct bench *bench = user;
    if ((source ? find_image(bench, source, base, err)
                : find_template(bench, template, base, err)) < 0)
        return -1;
    bench->summary->origin = (char *)base->origin;
    build_log_note(bench->log, "Using %s", base->origin);
    return 0;
}

/* A disk cannot shrink, so its size is part of the key. */
static char *cache_key(const struct bench *bench, const char *key)
{
    const Paddock__V1__Shape *wish = bench->given->shape;
    return pd_arena_format(&bench->job->arena, "%s %u", key, wish ? wish->disk_mib : 0);
}

static int find_cached(void *user, const char *key, pd_arena *arena, const char **disk_id,
                       pd_error *err)
{
    (void)arena;
    struct bench *bench = user;
    struct job *job = bench->job;
    struct known_disk disk = {0};
    int found =
        cache_find_step(&job->scope, cache_key(bench, key), disk_id, &disk.default_mib, err);
    if (found <= 0)
        return found;
    note_disk(bench, *disk_id, disk);
    return leases_pin(&job->scope, job->id, *disk_id, err) < 0 ? -1 : 1;
}

static struct guest *open_sandbox(void *user, const char *disk_id, pd_error *err)
{
    struct bench *bench = user;
    Paddock__V1__TemplateConfig bare = PADDOCK__V1__TEMPLATE_CONFIG__INIT;
    bare.workdir = "/";
    const struct known_disk *disk = pd_map_get(&bench->disks, disk_id);
    const struct sandbox_spec spec = {
        .stock_template = disk->stock_template,
        .snapshot_id = disk_id,
        .shape = shape_for(bench, disk_id),
        .defaults =
            origin_defaults(&(struct origin){.config = &bare, .seed = "step"}, &bench->job->arena),
        .policy = bench->given->policy,
        .log = bench->log,
    };
    return sandbox_open(bench->job, &spec, err);
}

static int save_sandbox(void *user, struct guest *guest, const char *key, pd_arena *arena,
                        const char **disk_id, pd_error *err)
{
    (void)arena;
    struct bench *bench = user;
    const Paddock__Internal__V1__BuildSnapshot *snapshot = sandbox_save(guest, true, err);
    if (!snapshot)
        return -1;
    bench->summary->stored_bytes += snapshot->stored_bytes;
    *disk_id = note_disk(bench, snapshot->id,
                         (struct known_disk){.default_mib = snapshot->shape->disk_mib});
    return cache_put_step(&bench->job->scope, cache_key(bench, key), snapshot->id, err);
}

static void close_sandbox(void *user, struct guest *guest)
{
    (void)user;
    sandbox_close(guest);
}

static int open_upload(void *user, const char *key, pd_error *err)
{
    struct job *job = ((struct bench *)user)->job;
    struct upload upload;
    return uploads_use(&job->scope, key, &upload, err) < 0 ? -1 : upload_fetch(job, &upload, err);
}

static void report(void *user, const struct step *step, enum step_outcome outcome)
{
    struct bench *bench = user;
    bench->summary->run_step_count += step->number && outcome == STEP_BEGUN;
    bench->summary->cached_step_count += step->number && outcome == STEP_CACHED;
    if (outcome == STEP_RAN)
        return;
    build_log_enter(bench->log, step_phase(step), step->number);
    const char *cached = outcome == STEP_CACHED ? " (cached)" : "";
    if (step->is_quiet)
        return;
    if (step->number == 0)
        build_log_note(bench->log, "%s%s", step->text, cached);
    else
        build_log_note(bench->log, "Step %u/%u%s: %s", step->number, bench->summary->step_count,
                       cached, step->text);
}

static void take_output(void *user, const void *data, size_t length)
{
    build_log_output(((struct bench *)user)->log, data, length);
}

/* A build must stay as it is when the hosts' stock template changes, so it needs its own copy. */
static int copy_stock(struct bench *bench, const char **disk_id, pd_error *err)
{
    pd_arena *arena = &bench->job->arena;
    const char *key = DIGEST_OF(arena, "copy of", *disk_id);
    int found = find_cached(bench, key, arena, disk_id, err);
    if (found != 0)
        return found;
    pd_auto(sandbox) sandbox *guest = open_sandbox(bench, *disk_id, err);
    return guest ? save_sandbox(bench, guest, key, arena, disk_id, err) : -1;
}

static int walk(struct bench *bench, const struct recipe *recipe, struct origin *origin,
                pd_error *err)
{
    struct job *job = bench->job;
    const struct walk_host host = {
        .user = bench,
        .scratch = job->builder->settings->images.scratch_dir,
        .find_base = find_base,
        .find_cached = find_cached,
        .open_sandbox = open_sandbox,
        .save_sandbox = save_sandbox,
        .close_sandbox = close_sandbox,
        .open_upload = open_upload,
        .report = report,
        .output = take_output,
        .interrupted = &job->interrupted,
    };
    struct disk result;
    if (recipe_walk(recipe, &host, &job->arena, &result, &bench->summary->failure, err) < 0)
        return -1;
    const struct known_disk *disk = pd_map_get(&bench->disks, result.id);
    if (disk->stock_template && copy_stock(bench, &result.id, err) < 0)
        return -1;
    bench->summary->origin = (char *)result.origin;
    Paddock__V1__Shape *shape = bench->summary->shape = shape_for(bench, result.id);
    shape->disk_mib += PD_MIN(bench->given->extra_disk_mib, UINT32_MAX - shape->disk_mib);
    *origin = (struct origin){result.id, result.config, bench->given->policy,
                              recipe_ready_timeout_ms(bench->given)};
    origin->seed = origin_seed(origin, &job->arena);
    return 0;
}

int bench_make_disk(struct job *job, const struct recipe *recipe, build_log *log,
                    struct origin *origin, Paddock__V1__Build *summary, pd_error *err)
{
    struct bench bench = {job, recipe->given, log, summary,
                          .least = shape_settle(NULL, NULL, &job->arena)};
    int result = walk(&bench, recipe, origin, err);
    pd_map_done(&bench.disks, NULL);
    return result;
}
