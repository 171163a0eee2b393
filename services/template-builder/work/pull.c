#include "services/template-builder/work/pull.h"

#include <string.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "services/template-builder/oci/reference.h"
#include "services/template-builder/policy/names.h"
#include "services/template-builder/work/crew.h"
#include "services/template-builder/work/upload.h"
#include "services/template-builder/work/workshop.h"

#define WAIT_POLL_MS 200
#define PULL_TIMEOUT_MS 3600000

typedef Paddock__V1__ImageSource ImageSource;

struct pull {
    struct job *job;
    const ImageSource *source;
    build_log *log;
    const char *name;
    struct image_name found;
    struct job *conversion; /* while this pull has the claim */
};

static const char *registry_name(const struct builder *builder, const char *text, bool *is_pinned,
                                 pd_arena *arena, pd_error *err)
{
    reference parsed;
    if (reference_parse(text, builder->settings->images.default_registry, arena, &parsed, err) < 0)
        return NULL;
    *is_pinned = parsed.digest != NULL;
    char *name = reference_pin(&parsed, *is_pinned ? parsed.digest : parsed.tag, arena);
    if (!*is_pinned)
        *strrchr(name, '@') = ':';
    return name;
}

static const char *name_of(const struct builder *builder, const struct scope *scope,
                           const ImageSource *source, bool *is_pinned, pd_error *err)
{
    *is_pinned = true;
    if (!*source->upload)
        return is_digest(source->reference)
                   ? source->reference
                   : registry_name(builder, source->reference, is_pinned, scope->arena, err);
    struct upload upload;
    if (uploads_use(scope, source->upload, &upload, err) < 0)
        return NULL;
    return pd_arena_format(scope->arena, ARCHIVE_NAME_PREFIX "%s %s", upload.digest,
                           source->reference);
}

const char *pull_name(const struct builder *builder, const struct scope *scope,
                      const ImageSource *source, pd_error *err)
{
    bool is_pinned;
    return name_of(builder, scope, source, &is_pinned, err);
}

int pull_find(const struct builder *builder, const struct scope *scope, const ImageSource *source,
              struct conversion *conversion, pd_error *err)
{
    bool is_pinned;
    const char *name = name_of(builder, scope, source, &is_pinned, err);
    if (!name)
        return -1;
    if (!is_pinned && source->pull_policy != PADDOCK__V1__PULL_POLICY__PULL_POLICY_IF_MISSING)
        return 0;
    int found = conversions_find(scope, name, conversion, err);
    if (found == 0 && is_digest(name))
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_IMAGE_NOT_FOUND,
                              "no converted image has the digest %s; it may have expired, so give "
                              "its full reference or its archive",
                              name);
    return found;
}

static void report(void *user, const char *line)
{
    build_log_note(((struct pull *)user)->log, "%s", line);
}

static bool is_wanted(void *user)
{
    const struct pull *pull = user;
    return !pull->job->interrupted && !(pull->conversion && pull->conversion->interrupted);
}

static int describe_request(struct pull *pull, image_request *request, pd_error *err)
{
    struct job *job = pull->job;
    Workshop *workshop;
    if (workshop_describe(job->builder, &job->scope, "", &workshop, err) < 0)
        return -1;
    const Paddock__V1__RegistryCredentials *credentials = pull->source->credentials;
    *request = (image_request){
        .tenant_id = job->scope.tenant_id,
        .reference = pull->source->reference,
        .username = credentials ? credentials->username : "",
        .password = credentials ? credentials->password : "",
        .architecture = "",
        .grant = workshop->grant,
        .closed = workshop->fleet_addresses,
        .closed_count = workshop->n_fleet_addresses,
        .report = report,
        .still_wanted = is_wanted,
        .user = pull,
    };
    return 0;
}

/* Sets the name from the very upload that it reads, which another may replace at any time. */
static int fetch_archive(struct pull *pull, pd_error *err)
{
    struct job *job = pull->job;
    struct upload upload;
    if (uploads_use(&job->scope, pull->source->upload, &upload, err) < 0)
        return -1;
    pull->name = pd_arena_format(&job->arena, ARCHIVE_NAME_PREFIX "%s %s", upload.digest,
                                 pull->source->reference);
    return upload_fetch(job, &upload, err);
}

/* Finds out what the source stands for now, and writes that down. NULL on failure. */
static image *look_up(struct pull *pull, pd_error *err)
{
    struct job *job = pull->job;
    image_request request;
    if (describe_request(pull, &request, err) < 0)
        return NULL;
    pd_autoclose int archive = -1;
    if (*pull->source->upload) {
        if ((archive = fetch_archive(pull, err)) < 0)
            return NULL;
        request.archive_fd = &archive;
    } else if (!(pull->name = pull_name(job->builder, &job->scope, pull->source, err))) {
        return NULL;
    }
    pd_auto(image) image *opened = image_open(job->builder->images, &request, err);
    if (!opened)
        return NULL;
    const image_info *info = image_describe(opened);
    pull->found = (struct image_name){pd_arena_strdup(&job->arena, info->key),
                                      pd_arena_strdup(&job->arena, info->pinned),
                                      pd_arena_strdup(&job->arena, info->digest)};
    return conversions_name(&job->scope, pull->name, &pull->found, err) < 0 ? NULL
                                                                            : pd_take(opened);
}

static size_t count_words(char *const *words)
{
    size_t count = 0;
    while (words && words[count])
        count++;
    return count;
}

/* It borrows from `info`. */
static Paddock__V1__TemplateConfig *config_of(const image_info *info, pd_arena *arena)
{
    Paddock__V1__TemplateConfig *config =
        pd_message_new(arena, &paddock__v1__template_config__descriptor);
    config->user = (char *)info->user;
    config->workdir = (char *)info->workdir;
    for (char *const *variable = info->env; *variable; variable++) {
        char *value = pd_arena_strdup(arena, *variable);
        const char *name = strsep(&value, "=");
        pd_message_put(&config->base, "env", name, value ? value : "", arena);
    }
    config->entrypoint = info->entrypoint;
    config->n_entrypoint = count_words(info->entrypoint);
    config->cmd = info->command;
    config->n_cmd = count_words(info->command);
    return config;
}

static int convert(struct pull *pull, image *opened, uint64_t *stored_bytes, pd_error *err)
{
    struct job *job = pull->job;
    const image_info *info = image_describe(opened);
    struct conversion made = {pull->found, .layer_bytes = info->download_bytes};
    struct reservation place;
    if (image_convert(opened, &made.disk_mib, err) < 0 ||
        workshop_reserve(job, made.disk_mib, &place, err) < 0)
        return -1;
    const image_destination destination = {job->builder->service->loop, job->builder->store,
                                           place.snapshot_id, place.grant, &job->interrupted};
    if (image_upload(opened, &destination, &made.stored_bytes, err) < 0 ||
        workshop_confirm(job, &place, made.stored_bytes, err) < 0)
        return -1;
    made.origin = (struct origin){place.snapshot_id, config_of(info, &job->arena)};
    made.origin.seed = origin_seed(&made.origin, &job->arena);
    *stored_bytes = made.stored_bytes;
    return conversions_put(&job->scope, &made, err);
}

/* Converts it, or waits a moment for the one who does. Failures are not shared, as one's
 * credentials may work where another's do not. */
static int convert_or_wait(struct pull *pull, image *opened, bool is_first, uint64_t *stored_bytes,
                           pd_error *err)
{
    struct job *job = pull->job;
    pd_autoarena pd_arena arena = {0};
    const char *key = pd_arena_format(&arena, "conversion %s", pull->found.key);
    if (job_claim(job->builder, job->scope.tenant_id, key, &pull->conversion, NULL, err) < 0)
        return -1;
    if (!pull->conversion) {
        if (is_first)
            build_log_note(pull->log, "Waiting for a conversion that is under way");
        return job_pause(job, WAIT_POLL_MS, err);
    }
    /* The one before may have ended just before the claim. */
    struct conversion known;
    int result = conversions_find(&job->scope, pull->found.pinned, &known, err);
    if (result == 0)
        result = convert(pull, opened, stored_bytes, err);
    if (result < 0 && pull->conversion->interrupted)
        pd_error_set(err, PD_UNAVAILABLE, "", "the conversion was interrupted");
    job_drop(pd_take(pull->conversion));
    return result < 0 ? -1 : 0;
}

static int obtain(struct pull *pull, struct conversion *conversion, pd_error *err)
{
    const struct scope *scope = &pull->job->scope;
    pd_auto(image) image *opened = look_up(pull, err);
    if (!opened)
        return -1;
    uint64_t stored_bytes = 0;
    for (bool is_first = true;; is_first = false) {
        int found = conversions_find(scope, pull->found.pinned, conversion, err);
        if (found != 0) {
            conversion->stored_bytes = stored_bytes;
            return found;
        }
        /* Deleting an image takes its names too. */
        if (convert_or_wait(pull, opened, is_first, &stored_bytes, err) < 0 ||
            conversions_name(scope, pull->found.pinned, &pull->found, err) < 0)
            return -1;
    }
}

int pull_image(struct job *job, const ImageSource *source, build_log *log,
               struct conversion *conversion, pd_error *err)
{
    int found = pull_find(job->builder, &job->scope, source, conversion, err);
    if (found < 0 || (!found && obtain(&(struct pull){job, source, log}, conversion, err) < 0))
        return -1;
    return leases_pin(&job->scope, job->id, conversion->origin.snapshot_id, err);
}

static struct pull *errand_new(struct job *job, const ImageSource *source)
{
    struct pull *pull = pd_arena_new(&job->arena, struct pull);
    *pull = (struct pull){job, pd_message_copy(&job->arena, &source->base)};
    job_limit(job, PULL_TIMEOUT_MS);
    return pull;
}

static void run_pull(void *user)
{
    const struct pull *pull = user;
    struct conversion conversion;
    pd_error err;
    bool failed = job_pause(pull->job, 0, &err) < 0 ||
                  pull_image(pull->job, pull->source, NULL, &conversion, &err) < 0;
    job_finish(pull->job, NULL, failed ? &err : NULL);
}

/* For a source that cannot change, so that all who ask can share one job and hold no thread. */
static const char *share_pull(struct builder *builder, const struct scope *scope,
                              const ImageSource *source, const char *name, pd_error *err)
{
    struct job *job;
    char holder[PD_ID_SIZE];
    if (crew_check_room(builder->crew, LANE_PULLS, scope->tenant_id, err) < 0 ||
        job_claim(builder, scope->tenant_id, pd_arena_format(scope->arena, "pull %s", name), &job,
                  holder, err) < 0)
        return NULL;
    if (job)
        crew_submit(builder->crew, LANE_PULLS, scope->tenant_id, run_pull, NULL,
                    errand_new(job, source));
    return pd_arena_format(scope->arena, "%s %s", holder, name);
}

static const char *look_up_and_hand_on(struct pull *pull, pd_error *err)
{
    struct job *job = pull->job;
    pd_auto(image) image *opened = job_pause(job, 0, err) < 0 ? NULL : look_up(pull, err);
    if (!opened)
        return NULL;
    struct conversion known;
    int found = conversions_find(&job->scope, pull->found.pinned, &known, err);
    if (found != 0)
        return found < 0 ? NULL : pd_arena_format(&job->arena, " %s", pull->found.pinned);
    ImageSource pinned = *pull->source;
    pinned.reference = (char *)pull->found.pinned;
    return share_pull(job->builder, &job->scope, &pinned, pull->found.pinned, err);
}

static void run_lookup(void *user)
{
    struct pull *pull = user;
    pd_error err;
    const char *ticket = look_up_and_hand_on(pull, &err);
    job_finish(pull->job, ticket, ticket ? NULL : &err);
}

const char *pull_in_background(struct builder *builder, const struct scope *scope,
                               const ImageSource *source, pd_error *err)
{
    if (*source->upload) {
        const char *name = pull_name(builder, scope, source, err);
        return name ? share_pull(builder, scope, source, name, err) : NULL;
    }
    /* A lookup is not shared: one that began earlier may not see the tag's last move, or may have
     * other credentials. */
    if (crew_check_room(builder->crew, LANE_LOOKUPS, scope->tenant_id, err) < 0)
        return NULL;
    struct job *job = job_begin(builder, scope->tenant_id, err);
    if (!job)
        return NULL;
    const char *ticket = pd_arena_strdup(scope->arena, job->id);
    crew_submit(builder->crew, LANE_LOOKUPS, scope->tenant_id, run_lookup, NULL,
                errand_new(job, source));
    return ticket;
}
