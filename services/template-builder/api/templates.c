/* The calls on templates and their tags. */
#include "services/template-builder/tables/templates.h"

#include "common/base/reason.h"
#include "services/template-builder/api/call.h"
#include "services/template-builder/tables/builds.h"
#include "services/template-builder/work/workshop.h"

struct edit {
    struct call call;
    struct template_name name;
    const char *tags;
    Paddock__V1__Template **result;
};

/* 1, or 0 if no host has a stock template of that name. */
static int find_stock(const struct call *call, const char *name, Paddock__V1__Template **template,
                      pd_error *err)
{
    Workshop *workshop;
    if (workshop_describe(call->builder, &call->scope, "", &workshop, err) < 0)
        return -1;
    if (!workshop_stock(workshop, name))
        return 0;
    *template = pd_message_new(call->scope.arena, &paddock__v1__template__descriptor);
    (*template)->name = (char *)name;
    (*template)->stock = true;
    return 1;
}

static int get_template(pd_rpc_context *context, const Paddock__V1__GetTemplateRequest *request,
                        Paddock__V1__GetTemplateResponse *response, pd_error *err)
{
    struct call call;
    struct template_name name;
    if (call_begin(context, &call, err) < 0 ||
        template_name_parse(request->template_, context->arena, &name, err) < 0)
        return -1;
    bool may_be_stock = request->include_stock && !name.tag;
    int is_stock = may_be_stock ? find_stock(&call, name.name, &response->template_, err) : 0;
    if (is_stock != 0)
        return is_stock < 0 ? -1 : 0;
    if (templates_get(&call.scope, name.name, &response->template_, err) < 0)
        return -1;
    struct built built;
    if (builds_resolve(&call.scope, name, &built, err) < 0)
        return !name.tag && pd_error_is(err, PD_REASON_TEMPLATE_NOT_FOUND) ? 0 : -1;
    return builds_get(&call.scope, built.id, &response->build, err);
}

static int list_templates(pd_rpc_context *context, const Paddock__V1__ListTemplatesRequest *request,
                          Paddock__V1__ListTemplatesResponse *response, pd_error *err)
{
    struct call call;
    pd_page page;
    if (call_begin(context, &call, err) < 0 ||
        pd_page_parse(request->page_size, request->page_token, &page, err) < 0)
        return -1;
    return templates_list(&call.scope, page, response, err);
}

static int begin_edit(pd_rpc_context *context, const char *template, struct edit *edit,
                      pd_error *err)
{
    if (call_begin(context, &edit->call, err) < 0)
        return -1;
    return template_name_parse(template, context->arena, &edit->name, err);
}

static int take_tags(struct edit *edit, char *const *tags, size_t count, pd_error *err)
{
    if (count == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "name at least one tag");
    edit->tags = tags_parse(NULL, tags, count, edit->call.scope.arena, err);
    return edit->tags ? 0 : -1;
}

/* Whoever names a tag does not mean all of the template. */
static int refuse_tag(const struct edit *edit, pd_error *err)
{
    if (!edit->name.tag)
        return 0;
    return pd_fail(err, PD_INVALID_ARGUMENT,
                   "give the template's name without ':%s'; to remove only that tag, untag it",
                   edit->name.tag);
}

static int tag_work(const struct scope *scope, void *user, pd_error *err)
{
    const struct edit *edit = user;
    Paddock__V1__Template *template;
    struct built built;
    if (templates_get(scope, edit->name.name, &template, err) < 0 ||
        builds_resolve(scope, edit->name, &built, err) < 0 ||
        templates_check_room(scope, template->id, edit->tags, err) < 0 ||
        templates_tag(scope, template->id, edit->tags, built.id, err) < 0)
        return -1;
    return templates_get(scope, edit->name.name, edit->result, err);
}

static int tag_template(pd_rpc_context *context, const Paddock__V1__TagTemplateRequest *request,
                        Paddock__V1__TagTemplateResponse *response, pd_error *err)
{
    struct edit edit = {.result = &response->template_};
    if (begin_edit(context, request->template_, &edit, err) < 0 ||
        take_tags(&edit, request->tags, request->n_tags, err) < 0)
        return -1;
    return call_change(&edit.call, request, response, tag_work, &edit, err) < 0 ? -1 : 0;
}

static int untag_work(const struct scope *scope, void *user, pd_error *err)
{
    const struct edit *edit = user;
    Paddock__V1__Template *template;
    if (templates_get(scope, edit->name.name, &template, err) < 0 ||
        templates_untag(scope, template->id, edit->tags, err) < 0)
        return -1;
    return templates_get(scope, edit->name.name, edit->result, err);
}

static int untag_template(pd_rpc_context *context, const Paddock__V1__UntagTemplateRequest *request,
                          Paddock__V1__UntagTemplateResponse *response, pd_error *err)
{
    struct edit edit = {.result = &response->template_};
    if (begin_edit(context, request->template_, &edit, err) < 0 || refuse_tag(&edit, err) < 0 ||
        take_tags(&edit, request->tags, request->n_tags, err) < 0)
        return -1;
    return call_change(&edit.call, request, response, untag_work, &edit, err) < 0 ? -1 : 0;
}

static int delete_work(const struct scope *scope, void *user, pd_error *err)
{
    const struct edit *edit = user;
    Paddock__V1__Template *template;
    /* In this order, since "name:tag" may be meant as a snapshot, which is gone. */
    if (templates_get(scope, edit->name.name, &template, err) < 0 || refuse_tag(edit, err) < 0)
        return -1;
    return templates_delete(scope, template->id, err);
}

static int delete_template(pd_rpc_context *context,
                           const Paddock__V1__DeleteTemplateRequest *request,
                           Paddock__V1__DeleteTemplateResponse *response, pd_error *err)
{
    struct edit edit = {0};
    if (begin_edit(context, request->template_, &edit, err) < 0)
        return -1;
    return call_change(&edit.call, request, response, delete_work, &edit, err) < 0 ? -1 : 0;
}

void templates_route(pd_template_service_handlers *handlers)
{
    handlers->get_template = get_template;
    handlers->list_templates = list_templates;
    handlers->tag_template = tag_template;
    handlers->untag_template = untag_template;
    handlers->delete_template = delete_template;
}
