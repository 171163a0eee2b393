/* The calls that make, show and cancel builds. */
#include "services/template-builder/tables/builds.h"

#include <string.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "services/template-builder/api/call.h"
#include "services/template-builder/dockerfile/recipe.h"
#include "services/template-builder/policy/request.h"
#include "services/template-builder/tables/templates.h"
#include "services/template-builder/tables/uploads.h"
#include "services/template-builder/work/build.h"
#include "services/template-builder/work/crew.h"
#include "services/template-builder/work/workshop.h"

/* A build on its way into the queue. */
struct order {
    struct call call;
    const char *template; /* its name; NULL for a pull or a draft that exists */
    bool is_draft;
    struct new_build build;
    Paddock__V1__Recipe *recipe;           /* as it is stored */
    Paddock__V1__Recipe *with_credentials; /* NULL if it has none */
    struct words uploads;
    Paddock__V1__Build **result;
    char **template_id; /* may be NULL */
};

/* A UUID of version 4, since E2B's SDKs parse a build's id as one. */
static char *new_id(pd_arena *arena)
{
    uint8_t bytes[16];
    pd_random_bytes(bytes, sizeof bytes);
    bytes[6] = 0x40 | (bytes[6] & 0x0f);
    bytes[8] = 0x80 | (bytes[8] & 0x3f);
    char hex[2 * sizeof bytes + 1];
    pd_hex_encode(hex, bytes, sizeof bytes);
    return pd_arena_format(arena, "%.8s-%.4s-%.4s-%.4s-%s", hex, hex + 8, hex + 12, hex + 16,
                           hex + 20);
}

/* Takes the credentials out of `recipe`, and so out of the request that holds it. */
static void adopt_recipe(struct order *order, Paddock__V1__Recipe *recipe)
{
    pd_arena *arena = order->call.scope.arena;
    Paddock__V1__Recipe *whole = pd_message_copy(arena, &recipe->base);
    order->build.recipe = order->recipe = recipe;
    order->build.had_credentials = recipe_strip_credentials(recipe);
    order->with_credentials = order->build.had_credentials ? whole : NULL;
    if (recipe->from_case == PADDOCK__V1__RECIPE__FROM_IMAGE && *recipe->image->upload)
        words_add(&order->uploads, recipe->image->upload, arena);
}

static int check_recipe(struct order *order, Paddock__V1__Recipe *given, pd_error *err)
{
    pd_arena *arena = order->call.scope.arena;
    if (request_check_recipe(given, arena, err) < 0)
        return -1;
    const struct recipe *recipe = recipe_read(given, arena, err);
    if (!recipe)
        return -1;
    order->build.step_count = recipe->step_count;
    order->uploads = recipe->uploads;
    adopt_recipe(order, given);
    return 0;
}

static int queue(const struct scope *scope, const struct order *order, pd_error *err)
{
    struct upload upload;
    for (size_t i = 0; i < order->uploads.count; i++)
        if (uploads_use(scope, order->uploads.items[i], &upload, err) < 0)
            return -1;
    return builds_queue(scope, &order->build, err);
}

static int create_work(const struct scope *scope, void *user, pd_error *err)
{
    struct order *order = user;
    const struct builder_settings *settings = order->call.builder->settings;
    struct new_build *build = &order->build;
    if (order->template) {
        if (templates_ensure(scope, order->template, settings->max_templates, &build->template_id,
                             err) < 0 ||
            templates_check_room(scope, build->template_id, build->tags, err) < 0)
            return -1;
        *order->template_id = (char *)build->template_id;
    }
    if (builds_insert(scope, build, settings->max_unfinished_builds, err) < 0 ||
        (!order->is_draft && queue(scope, order, err) < 0))
        return -1;
    return builds_get(scope, build->id, order->result, err);
}

/* These are all that a draft keeps of a recipe. */
static void fill_in_sizes(Paddock__V1__Recipe *recipe, const Paddock__V1__Recipe *from)
{
    if (!recipe->shape)
        recipe->shape = from->shape;
    if (!recipe->extra_disk_mib)
        recipe->extra_disk_mib = from->extra_disk_mib;
}

static int start_work(const struct scope *scope, void *user, pd_error *err)
{
    struct order *order = user;
    Paddock__V1__Build *draft;
    if (builds_get(scope, order->build.id, &draft, err) < 0)
        return -1;
    if (draft->state != BUILD_STATE(DRAFT))
        return pd_fail(err, PD_FAILED_PRECONDITION, "build %s %s", draft->id,
                       draft->failure ? "has ended" : "has been started already");
    Paddock__V1__Recipe *sizes;
    if (builds_get_recipe(scope, draft->id, &sizes, err) < 0)
        return -1;
    fill_in_sizes(order->recipe, sizes);
    if (order->with_credentials)
        fill_in_sizes(order->with_credentials, sizes);
    return queue(scope, order, err) < 0 ? -1 : builds_get(scope, draft->id, order->result, err);
}

/* Credentials stay in this replica's memory, so it claims such a build before any other sees it. */
static int place(struct order *order, const void *request, void *response, scope_work *work,
                 pd_error *err)
{
    struct builder *builder = order->call.builder;
    const struct scope *scope = &order->call.scope;
    const char *key = pd_arena_format(scope->arena, BUILD_JOB_PREFIX "%.64s", order->build.id);
    struct job *job = NULL;
    if (order->with_credentials &&
        (crew_check_room(builder->crew, LANE_BUILDS, scope->tenant_id, err) < 0 ||
         job_claim(builder, scope->tenant_id, key, &job, NULL, err) < 0))
        return -1;
    int changed = call_change(&order->call, request, response, work, order, err);
    if (job && changed > 0)
        build_submit(job, order->build.id, order->with_credentials);
    else if (job)
        job_drop(job);
    pd_ticker_hurry(builder->dispatcher, 0);
    return changed < 0 ? -1 : 0;
}

/* The scheduler looks at stock templates and snapshots first. */
static int check_unshadowed(const struct call *call, const char *name, pd_error *err)
{
    Workshop *workshop;
    if (workshop_describe(call->builder, &call->scope, name, &workshop, err) < 0)
        return -1;
    if (workshop->is_snapshot || workshop_stock(workshop, name))
        return pd_fail(err, PD_ALREADY_EXISTS, "'%s' is the name of a %s; choose another", name,
                       workshop->is_snapshot ? "snapshot" : "stock template");
    return 0;
}

/* A snapshot's name may end in a tag, too. */
static int check_names(const struct order *order, pd_error *err)
{
    pd_arena *arena = order->call.scope.arena;
    if (check_unshadowed(&order->call, order->template, err) < 0)
        return -1;
    for (char *rest = pd_arena_strdup(arena, order->build.tags); rest;) {
        const char *tag = strsep(&rest, " ");
        const char *name = pd_arena_format(arena, "%s:%s", order->template, tag);
        if (!pd_text_equal(tag, DEFAULT_TAG) && check_unshadowed(&order->call, name, err) < 0)
            return -1;
    }
    return 0;
}

static int name_order(struct order *order, const Paddock__V1__CreateBuildRequest *request,
                      pd_error *err)
{
    pd_arena *arena = order->call.scope.arena;
    struct template_name name;
    if (template_name_parse(request->template_, arena, &name, err) < 0)
        return -1;
    const char *first = name.tag || request->n_tags ? name.tag : DEFAULT_TAG;
    order->template = name.name;
    order->build.id = new_id(arena);
    order->build.tags = tags_parse(first, request->tags, request->n_tags, arena, err);
    return order->build.tags ? 0 : -1;
}

static int create_build(pd_rpc_context *context, const Paddock__V1__CreateBuildRequest *request,
                        Paddock__V1__CreateBuildResponse *response, pd_error *err)
{
    struct order order = {.is_draft = request->draft,
                          .result = &response->build,
                          .template_id = &response->template_id};
    if (call_begin(context, &order.call, err) < 0 || name_order(&order, request, err) < 0)
        return -1;
    Paddock__V1__Recipe sizes = PADDOCK__V1__RECIPE__INIT;
    if (request->draft) {
        recipe_strip_credentials(request->recipe);
        fill_in_sizes(&sizes, request->recipe ? request->recipe : &sizes);
        order.build.recipe = &sizes;
    } else if (check_recipe(&order, request->recipe, err) < 0) {
        return -1;
    }
    if (check_names(&order, err) < 0)
        return -1;
    return place(&order, request, response, create_work, err);
}

static int start_build(pd_rpc_context *context, const Paddock__V1__StartBuildRequest *request,
                       Paddock__V1__StartBuildResponse *response, pd_error *err)
{
    struct order order = {.build.id = request->build_id, .result = &response->build};
    if (call_begin(context, &order.call, err) < 0 || check_recipe(&order, request->recipe, err) < 0)
        return -1;
    return place(&order, request, response, start_work, err);
}

static int pull_image(pd_rpc_context *context, const Paddock__V1__PullImageRequest *request,
                      Paddock__V1__PullImageResponse *response, pd_error *err)
{
    struct order order = {.build = {new_id(context->arena), .tags = ""},
                          .result = &response->build};
    if (call_begin(context, &order.call, err) < 0 || request_check_image(request->image, err) < 0)
        return -1;
    Paddock__V1__Recipe recipe = PADDOCK__V1__RECIPE__INIT;
    recipe.from_case = PADDOCK__V1__RECIPE__FROM_IMAGE;
    recipe.image = request->image;
    adopt_recipe(&order, &recipe);
    return place(&order, request, response, create_work, err);
}

static int get_build(pd_rpc_context *context, const Paddock__V1__GetBuildRequest *request,
                     Paddock__V1__GetBuildResponse *response, pd_error *err)
{
    struct call call;
    if (call_begin(context, &call, err) < 0)
        return -1;
    return builds_get(&call.scope, request->build_id, &response->build, err);
}

static int list_builds(pd_rpc_context *context, const Paddock__V1__ListBuildsRequest *request,
                       Paddock__V1__ListBuildsResponse *response, pd_error *err)
{
    struct call call;
    pd_page page;
    if (call_begin(context, &call, err) < 0 ||
        pd_page_parse(request->page_size, request->page_token, &page, err) < 0)
        return -1;
    struct template_name name;
    Paddock__V1__Template *template = NULL;
    if (*request->template_ &&
        (template_name_parse(request->template_, context->arena, &name, err) < 0 ||
         templates_get(&call.scope, name.name, &template, err) < 0))
        return -1;
    struct build_filter filter = {template ? template->id : NULL};
    for (size_t i = 0; i < request->n_states; i++) {
        if (request->states[i] < BUILD_STATE(DRAFT) || request->states[i] > BUILD_STATE(CANCELLED))
            return pd_fail(err, PD_INVALID_ARGUMENT, "states[%zu] is no state of a build", i);
        filter.states |= 1U << request->states[i];
    }
    if (!(filter.tags = tags_parse(NULL, request->tags, request->n_tags, context->arena, err)))
        return -1;
    return builds_list(&call.scope, filter, page, response, err);
}

struct cancellation {
    const char *build_id;
    Paddock__V1__Build **result;
};

static int cancel_work(const struct scope *scope, void *user, pd_error *err)
{
    const struct cancellation *cancellation = user;
    if (builds_cancel(scope, cancellation->build_id, "the build was cancelled", err) < 0)
        return -1;
    return builds_get(scope, cancellation->build_id, cancellation->result, err);
}

static int cancel_build(pd_rpc_context *context, const Paddock__V1__CancelBuildRequest *request,
                        Paddock__V1__CancelBuildResponse *response, pd_error *err)
{
    struct call call;
    struct cancellation cancellation = {request->build_id, &response->build};
    if (call_begin(context, &call, err) < 0)
        return -1;
    return call_change(&call, request, response, cancel_work, &cancellation, err) < 0 ? -1 : 0;
}

void builds_route(pd_template_service_handlers *handlers)
{
    handlers->create_build = create_build;
    handlers->start_build = start_build;
    handlers->pull_image = pull_image;
    handlers->get_build = get_build;
    handlers->list_builds = list_builds;
    handlers->cancel_build = cancel_build;
}
