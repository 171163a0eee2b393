#include "services/api-gateway/e2b/control/builds.h"

#include "common/base/reason.h"
#include "common/base/text.h"
#include "paddock/v1/templates.methods.h"
#include "services/api-gateway/e2b/control/build_files.h"
#include "services/api-gateway/e2b/control/build_forms.h"
#include "services/api-gateway/e2b/control/build_recipe.h"
#include "services/api-gateway/e2b/control/template_forms.h"

static char *build_id_of(const struct e2b_call *call)
{
    return call->path.segments[3];
}

/* Answers 404 unless the build is of the template that the path names. */
static bool admit_build(struct e2b_call *call, const Paddock__V1__Build *build)
{
    if (build && pd_text_equal(build->template_, e2b_template_name(call->id, call->arena)))
        return true;
    pd_error err;
    pd_error_set(&err, PD_NOT_FOUND, PD_REASON_BUILD_NOT_FOUND,
                 "template '%.140s' has no build '%.64s'", call->id, build_id_of(call));
    e2b_fail(call, &err);
    return false;
}

static void reply_draft(struct e2b_call *call, const void *response)
{
    const Paddock__V1__CreateBuildResponse *created = response;
    e2b_reply(call, 202, e2b_describe_draft(created->build));
}

static int create_draft(struct e2b_call *call, json_t *body, pd_error *err)
{
    Paddock__V1__CreateBuildRequest request = PADDOCK__V1__CREATE_BUILD_REQUEST__INIT;
    if (e2b_read_draft(body, call->arena, &request, err) < 0)
        return -1;
    request.idempotency_key = e2b_idempotency_key(call);
    e2b_ask(call, &pd_method_create_build, &request.base, reply_draft);
    return 0;
}

static void reply_started(struct e2b_call *call, const void *response)
{
    (void)response;
    e2b_reply(call, 202, NULL);
}

static void start_draft(struct e2b_call *call, const void *response)
{
    const Paddock__V1__Build *draft = ((const Paddock__V1__GetBuildResponse *)response)->build;
    if (!admit_build(call, draft))
        return;
    Paddock__V1__StartBuildRequest request = PADDOCK__V1__START_BUILD_REQUEST__INIT;
    request.build_id = draft->id;
    request.recipe = call->kept;
    e2b_settle_shape(request.recipe, draft->shape);
    /* A build starts once, so the SDKs may repeat the call when its answer is lost. */
    request.idempotency_key = pd_arena_format(call->arena, "e2b start %s", draft->id);
    e2b_ask(call, &pd_method_start_build, &request.base, reply_started);
}

static int start_build(struct e2b_call *call, json_t *body, pd_error *err)
{
    if (!(call->kept = e2b_read_recipe(body, call->arena, err)))
        return -1;
    Paddock__V1__GetBuildRequest request = PADDOCK__V1__GET_BUILD_REQUEST__INIT;
    request.build_id = build_id_of(call);
    e2b_ask(call, &pd_method_get_build, &request.base, start_draft);
    return 0;
}

static void reply_status(struct e2b_call *call, const void *response)
{
    const Paddock__V1__ReadBuildLogResponse *page = response;
    if (admit_build(call, page->build))
        e2b_reply(call, 200, e2b_describe_status(page, call->kept));
}

static int get_status(struct e2b_call *call, pd_error *err)
{
    struct e2b_log_window *window = call->kept = pd_arena_new(call->arena, struct e2b_log_window);
    if (e2b_read_log_window(&call->query, window, err) < 0)
        return -1;
    Paddock__V1__ReadBuildLogRequest request = PADDOCK__V1__READ_BUILD_LOG_REQUEST__INIT;
    request.build_id = build_id_of(call);
    request.offset = window->offset;
    request.limit = (uint32_t)PD_MAX(window->limit, 1); /* with any limit, the call is unary */
    e2b_ask(call, &pd_method_read_build_log, &request.base, reply_status);
    return 0;
}

const struct e2b_route e2b_build_routes[] = {
    {"POST", "/templates", .serve_body = create_draft},
    {"GET", "/templates/?*/files/?*", .serve = e2b_offer_upload},
    {"PUT", "/templates/?*/files/?*", .serve = e2b_take_upload},
    {"POST", "/templates/?*/builds/?*", .serve_body = start_build},
    {"GET", "/templates/?*/builds/?*/status", .serve = get_status},
    {NULL},
};
