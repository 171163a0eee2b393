#include "services/api-gateway/e2b/control/templates.h"

#include "common/base/text.h"
#include "common/message/message.h"
#include "paddock/v1/snapshots.methods.h"
#include "paddock/v1/templates.methods.h"
#include "services/api-gateway/e2b/control/build_forms.h"
#include "services/api-gateway/e2b/control/gathered.h"
#include "services/api-gateway/e2b/control/template_forms.h"

typedef Paddock__V1__GetTemplateResponse Found;

static void ask_for_template(struct e2b_call *call, bool include_stock, e2b_response_step *next)
{
    Paddock__V1__GetTemplateRequest request = PADDOCK__V1__GET_TEMPLATE_REQUEST__INIT;
    request.template_ = e2b_template_name(call->id, call->arena);
    request.include_stock = include_stock;
    e2b_ask(call, &pd_method_get_template, &request.base, next);
}

void e2b_find_template(struct e2b_call *call, e2b_response_step *next)
{
    ask_for_template(call, false, next);
}

static json_t *describe_page(const void *response)
{
    const Paddock__V1__ListTemplatesResponse *page = response;
    json_t *templates = json_array();
    for (size_t i = 0; i < page->n_templates; i++)
        json_array_append_new(templates, e2b_describe_template(page->templates[i]));
    return templates;
}

static void reply_page(struct e2b_call *call, const void *response)
{
    const Paddock__V1__ListTemplatesResponse *page = response;
    e2b_reply_page(call, describe_page(page), page->next_page_token);
}

static bool is_first_version(const struct e2b_call *call)
{
    return pd_text_after(call->exchange->path, "/templates") != NULL;
}

static int list_templates(struct e2b_call *call, pd_error *err)
{
    Paddock__V1__ListTemplatesRequest *request =
        pd_message_new(call->arena, &paddock__v1__list_templates_request__descriptor);
    if (e2b_read_template_list(&call->query, request, err) < 0)
        return -1;
    if (request->page_size || !is_first_version(call)) {
        e2b_ask(call, &pd_method_list_templates, &request->base, reply_page);
        return 0;
    }
    e2b_gather_reply(call, (struct e2b_gathered){&pd_method_list_templates, &request->base,
                                                 &request->page_token, describe_page});
    return 0;
}

struct build_listing {
    Paddock__V1__ListBuildsRequest request;
    const Paddock__V1__Template *template;
    bool within_template; /* the answer is the template, with the list as its `builds` */
};

static void reply_builds(struct e2b_call *call, const void *response)
{
    const Paddock__V1__ListBuildsResponse *page = response;
    const struct build_listing *listing = call->kept;
    json_t *builds = json_array();
    for (size_t i = 0; i < page->n_builds; i++)
        json_array_append_new(builds, e2b_describe_build(page->builds[i], listing->template));
    json_t *body = builds;
    if (listing->within_template) {
        body = e2b_describe_template(listing->template);
        json_object_set_new(body, "builds", builds);
    }
    e2b_reply_page(call, body, page->next_page_token);
}

static void ask_for_builds(struct e2b_call *call, const void *response)
{
    struct build_listing *listing = call->kept;
    listing->template = pd_message_copy(call->arena, &((const Found *)response)->template_->base);
    listing->request.template_ = listing->template->name;
    e2b_ask(call, &pd_method_list_builds, &listing->request.base, reply_builds);
}

static int begin_listing(struct e2b_call *call, bool within_template, pd_error *err)
{
    struct build_listing *listing = call->kept = pd_arena_new(call->arena, struct build_listing);
    paddock__v1__list_builds_request__init(&listing->request);
    listing->within_template = within_template;
    if (e2b_read_build_list(&call->query, call->arena, &listing->request, err) < 0)
        return -1;
    e2b_find_template(call, ask_for_builds);
    return 0;
}

static int list_builds(struct e2b_call *call, pd_error *err)
{
    return begin_listing(call, false, err);
}

static void reply_info(struct e2b_call *call, const void *response)
{
    const Found *found = response;
    json_t *info = e2b_describe_template(found->template_);
    if (found->build)
        json_object_set_new(info, "defaultBuild",
                            e2b_describe_build(found->build, found->template_));
    e2b_reply(call, 200, info);
}

static int get_template(struct e2b_call *call, pd_error *err)
{
    if (is_first_version(call))
        return begin_listing(call, true, err);
    ask_for_template(call, true, reply_info);
    return 0;
}

static void reply_alias(struct e2b_call *call, const char *id, bool is_public)
{
    e2b_reply(call, 200, json_pack("{ss sb}", "templateID", id, "public", is_public));
}

static void reply_template_alias(struct e2b_call *call, const void *response)
{
    const Paddock__V1__Template *template = ((const Found *)response)->template_;
    reply_alias(call, template->name, template->stock);
}

/* To E2B a snapshot is a template too. As in a create, it is looked for first. */
static void find_template_alias(struct e2b_call *call, const void *response)
{
    const Paddock__V1__GetSnapshotResponse *found = response;
    call->may_find_nothing = false;
    if (found)
        reply_alias(call, found->snapshot->id, false);
    else
        ask_for_template(call, true, reply_template_alias);
}

static int check_alias(struct e2b_call *call, pd_error *err)
{
    (void)err;
    call->id = call->path.segments[2];
    call->may_find_nothing = true;
    Paddock__V1__GetSnapshotRequest request = PADDOCK__V1__GET_SNAPSHOT_REQUEST__INIT;
    request.snapshot = e2b_template_name(call->id, call->arena);
    e2b_ask(call, &pd_method_get_snapshot, &request.base, find_template_alias);
    return 0;
}

static void delete_unless_done(struct e2b_call *call, const void *response)
{
    if (response) {
        e2b_reply_done(call, response);
        return;
    }
    call->may_find_nothing = false;
    Paddock__V1__DeleteTemplateRequest request = PADDOCK__V1__DELETE_TEMPLATE_REQUEST__INIT;
    request.template_ = e2b_template_name(call->id, call->arena);
    e2b_ask(call, &pd_method_delete_template, &request.base, e2b_reply_done);
}

static int delete_snapshot_or_template(struct e2b_call *call, pd_error *err)
{
    (void)err;
    call->may_find_nothing = true;
    Paddock__V1__DeleteSnapshotRequest request = PADDOCK__V1__DELETE_SNAPSHOT_REQUEST__INIT;
    request.snapshot = e2b_template_name(call->id, call->arena);
    e2b_ask(call, &pd_method_delete_snapshot, &request.base, delete_unless_done);
    return 0;
}

static void reply_names(struct e2b_call *call, const void *response)
{
    e2b_reply(call, 200, json_pack("{s[s]}", "names", ((const Found *)response)->template_->name));
}

static int update_template(struct e2b_call *call, json_t *body, pd_error *err)
{
    if (e2b_check_template_update(body, call->arena, err) < 0)
        return -1;
    e2b_find_template(call, reply_names);
    return 0;
}

static void reply_tags(struct e2b_call *call, const void *response)
{
    e2b_reply(call, 200, e2b_describe_tags(((const Found *)response)->template_));
}

static int list_tags(struct e2b_call *call, pd_error *err)
{
    (void)err;
    e2b_find_template(call, reply_tags);
    return 0;
}

static void reply_tagged(struct e2b_call *call, const void *response)
{
    const Paddock__V1__TagTemplateResponse *tagged = response;
    e2b_reply(call, 201, e2b_describe_tagging(call->kept, tagged->template_));
}

static int assign_tags(struct e2b_call *call, json_t *body, pd_error *err)
{
    Paddock__V1__TagTemplateRequest *request = call->kept =
        pd_message_new(call->arena, &paddock__v1__tag_template_request__descriptor);
    if (e2b_read_tagging(body, call->arena, request, err) < 0)
        return -1;
    e2b_ask(call, &pd_method_tag_template, &request->base, reply_tagged);
    return 0;
}

static int remove_tags(struct e2b_call *call, json_t *body, pd_error *err)
{
    Paddock__V1__UntagTemplateRequest request = PADDOCK__V1__UNTAG_TEMPLATE_REQUEST__INIT;
    if (e2b_read_untagging(body, call->arena, &request, err) < 0)
        return -1;
    e2b_ask(call, &pd_method_untag_template, &request.base, e2b_reply_done);
    return 0;
}

const struct e2b_route e2b_template_routes[] = {
    {"GET", "/templates", .serve = list_templates},
    {"GET", "/templates/aliases/?*", .serve = check_alias},
    {"POST", "/templates/tags", .serve_body = assign_tags},
    {"DELETE", "/templates/tags", .serve_body = remove_tags},
    {"GET", "/templates/?*", .serve = get_template},
    {"PATCH", "/templates/?*", .serve_body = update_template},
    {"DELETE", "/templates/?*", .serve = delete_snapshot_or_template},
    {"GET", "/templates/?*/builds", .serve = list_builds},
    {"GET", "/templates/?*/tags", .serve = list_tags},
    {NULL},
};
