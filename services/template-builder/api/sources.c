/* BuilderService: which snapshot a new sandbox starts from. No call waits for work. */
#include <string.h>

#include "common/base/log.h"
#include "common/base/reason.h"
#include "services/template-builder/api/call.h"
#include "services/template-builder/policy/request.h"
#include "services/template-builder/tables/builds.h"
#include "services/template-builder/work/pull.h"
#include "services/template-builder/work/warm.h"

struct question {
    struct builder *builder;
    struct scope scope;
    const Paddock__Internal__V1__ResolveSourceRequest *request;
    Paddock__Internal__V1__ResolveSourceResponse *response;
    struct warming wanted; /* on the best runtime */
};

static void answer_later(const struct question *question, const char *ticket)
{
    paddock__internal__v1__resolve_source_response__init(question->response);
    question->response->pending = true;
    question->response->ticket = pd_arena_strdup(question->scope.arena, ticket);
}

/* Answers with the memory snapshot of the best runtime that has one, or else with the disk. 1 if
 * that runtime is the best of all, or else 0. */
static int answer_with_what_exists(struct question *question, const struct origin *origin,
                                   const Paddock__V1__Shape *fallback, pd_error *err)
{
    const Paddock__Internal__V1__ResolveSourceRequest *request = question->request;
    Paddock__Internal__V1__ResolveSourceResponse *response = question->response;
    pd_arena *arena = question->scope.arena;
    if (request->n_runtimes == 0)
        return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_NO_CAPACITY,
                              "no host is ready");
    response->shape = shape_settle(request->shape, fallback, arena);
    response->defaults = origin_defaults(origin, arena);
    question->wanted = (struct warming){*origin, response->shape, request->runtimes[0]};
    for (size_t i = 0; i < request->n_runtimes; i++) {
        struct memory memory = {origin->seed, shape_key(response->shape, arena),
                                request->runtimes[i]};
        int found = cache_find_memory(&question->scope, &memory, err);
        if (found != 0) {
            response->snapshot_id = (char *)memory.snapshot_id;
            return found < 0 ? -1 : i == 0;
        }
    }
    response->snapshot_id = (char *)origin->snapshot_id;
    response->disk_only = true;
    return 0;
}

/* This sandbox starts without it, so a failure is not its caller's. */
static void warm_for_next_time(const struct question *question)
{
    pd_error err;
    if (warm_in_background(question->builder, &question->scope, &question->wanted, NULL, &err) < 0)
        pd_log_warn("cannot begin a memory snapshot: %s", err.message);
}

static int await_memory(const struct question *question, pd_error *err)
{
    const char *ticket = question->request->ticket;
    enum job_state state = JOB_GONE;
    const char *result;
    if (*ticket && leases_outcome(&question->scope, ticket, &state, &result, err) < 0)
        return -1;
    char holder[PD_ID_SIZE];
    if (state != JOB_RUNNING &&
        warm_in_background(question->builder, &question->scope, &question->wanted, holder, err) < 0)
        return -1;
    answer_later(question, state == JOB_RUNNING ? ticket : holder);
    return 0;
}

static int resolve_template(struct question *question, pd_error *err)
{
    Paddock__Internal__V1__ResolveSourceResponse *response = question->response;
    struct template_name name;
    if (template_name_parse(question->request->template_, question->scope.arena, &name, err) < 0)
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_TEMPLATE_NOT_FOUND, "%s", err->message);
    struct built built;
    if (builds_resolve(&question->scope, name, &built, err) < 0)
        return -1;
    response->template_ = (char *)built.template;
    response->build_id = (char *)built.id;
    int is_best = answer_with_what_exists(question, &built.origin, built.shape, err);
    if (is_best != 0)
        return is_best < 0 ? -1 : 0;
    if (response->disk_only && origin_has_commands(&built.origin))
        return await_memory(question, err);
    warm_for_next_time(question);
    return 0;
}

static int answer_with_image(struct question *question, const struct conversion *conversion,
                             pd_error *err)
{
    question->response->image = (char *)conversion->name.pinned;
    question->response->image_digest = (char *)conversion->name.digest;
    Paddock__V1__Shape fallback = PADDOCK__V1__SHAPE__INIT;
    fallback.disk_mib = disk_mib_for_image(conversion->disk_mib);
    int is_best = answer_with_what_exists(question, &conversion->origin, &fallback, err);
    uint64_t warm_after = question->builder->settings->warm_after;
    if (is_best != 0 || warm_after == 0)
        return is_best < 0 ? -1 : 0;
    /* Many images serve one sandbox only, and a memory snapshot would cost more than it saves. */
    int is_due = conversions_count_boot(&question->scope, conversion->name.key, warm_after, err);
    if (is_due > 0)
        warm_for_next_time(question);
    return is_due < 0 ? -1 : 0;
}

/* 1 with the conversion. Otherwise `*ticket` is that of a job that runs, or NULL if none does. */
static int follow_ticket(const struct scope *scope, const char **ticket,
                         struct conversion *conversion, pd_error *err)
{
    while (*ticket) {
        char *name = pd_arena_strdup(scope->arena, *ticket);
        const char *job_id = strsep(&name, " ");
        enum job_state state;
        const char *next;
        if (leases_outcome(scope, job_id, &state, &next, err) < 0)
            return -1;
        int found = name ? conversions_find(scope, name, conversion, err) : 0;
        if (found != 0 || state == JOB_RUNNING)
            return found;
        *ticket = next;
    }
    return 0;
}

static int resolve_image(struct question *question, pd_error *err)
{
    const Paddock__V1__ImageSource *source = question->request->image;
    const struct scope *scope = &question->scope;
    const char *ticket = *question->request->ticket ? question->request->ticket : NULL;
    if (request_check_image(source, err) < 0)
        return -1;
    struct conversion conversion;
    int found = follow_ticket(scope, &ticket, &conversion, err);
    if (found == 0 && !ticket)
        found = pull_find(question->builder, scope, source, &conversion, err);
    if (found != 0)
        return found < 0 ? -1 : answer_with_image(question, &conversion, err);
    if (!ticket && !(ticket = pull_in_background(question->builder, scope, source, err)))
        return -1;
    answer_later(question, ticket);
    return 0;
}

static int resolve_source(pd_rpc_context *context,
                          const Paddock__Internal__V1__ResolveSourceRequest *request,
                          Paddock__Internal__V1__ResolveSourceResponse *response, pd_error *err)
{
    struct builder *builder = context->user;
    struct question question = {
        builder, {builder->db, request->tenant_id, context->arena}, request, response};
    if (*request->unloadable_snapshot_id &&
        cache_drop_memory(&question.scope, request->unloadable_snapshot_id, err) < 0)
        return -1;
    switch (request->source_case) {
    case PADDOCK__INTERNAL__V1__RESOLVE_SOURCE_REQUEST__SOURCE_TEMPLATE:
        return resolve_template(&question, err);
    case PADDOCK__INTERNAL__V1__RESOLVE_SOURCE_REQUEST__SOURCE_IMAGE:
        return resolve_image(&question, err);
    default:
        return pd_fail(err, PD_INVALID_ARGUMENT, "name a template or an image");
    }
}

static int erase_templates(pd_rpc_context *context,
                           const Paddock__Internal__V1__EraseTemplatesRequest *request,
                           Paddock__Internal__V1__EraseTemplatesResponse *response, pd_error *err)
{
    (void)response;
    const struct builder *builder = context->user;
    return scope_erase(&(struct scope){builder->db, request->tenant_id, context->arena}, err);
}

const pd_builder_service_handlers source_handlers = {
    .resolve_source = resolve_source,
    .erase_templates = erase_templates,
    .resolve_upload_token = uploads_resolve_token,
};
