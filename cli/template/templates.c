/* The commands `template list`, `show`, `tag`, `untag` and `delete`. */
#include "cli/client/client.h"
#include "cli/client/format.h"
#include "cli/commands.h"
#include "cli/template/describe.h"
#include "paddock/v1/templates.methods.h"

typedef Paddock__V1__Template Template;

static const char *format_tags(const Template *template, pd_arena *arena)
{
    char **names = pd_arena_array(arena, template->n_tags, sizeof *names);
    for (size_t i = 0; i < template->n_tags; i++)
        names[i] = template->tags[i]->name;
    return format_list(arena, names, template->n_tags);
}

static void print_templates(Template *const *templates, size_t count, pd_arena *arena)
{
    cli_autotable cli_table table = {.columns = 3};
    CLI_ROW(&table, "NAME", "UPDATED", "TAGS");
    for (size_t i = 0; i < count; i++)
        CLI_ROW(&table, templates[i]->name, format_time(arena, templates[i]->update_time),
                format_tags(templates[i], arena));
    cli_table_print(&table, stdout);
}

static int run_list(cli_call *call, pd_error *err)
{
    Paddock__V1__ListTemplatesRequest request = PADDOCK__V1__LIST_TEMPLATES_REQUEST__INIT;
    cli_autoclient client api = {0};
    Template **templates;
    size_t count;
    if (client_open(&api, call, err) < 0 ||
        client_list(&api, &pd_method_list_templates, &request.base, call->arena, &templates, &count,
                    err) < 0)
        return -1;
    if (call->json)
        print_messages_json("templates", templates, count);
    else
        print_templates(templates, count, call->arena);
    return 0;
}

static int run_show(cli_call *call, pd_error *err)
{
    Paddock__V1__GetTemplateRequest request = PADDOCK__V1__GET_TEMPLATE_REQUEST__INIT;
    request.template_ = call->operands[0];
    Paddock__V1__GetTemplateResponse *response = NULL;
    if (client_command(call, NULL, &pd_method_get_template, &request.base, &response, err) < 0)
        return -1;
    const Template *template = response->template_;
    if (!template)
        return pd_fail(err, PD_INTERNAL, "the API's answer describes no template");
    if (call->json)
        return 0;
    cli_autotable cli_table table = {.columns = 2};
    CLI_ROW(&table, "name", template->name);
    for (size_t i = 0; i < template->n_tags; i++)
        CLI_ROW(&table, pd_arena_format(call->arena, "tag %s", template->tags[i]->name),
                template->tags[i]->build_id);
    if (response->build)
        describe_build(&table, response->build, call->arena);
    cli_table_print(&table, stdout);
    return 0;
}

static int run_tag(cli_call *call, pd_error *err)
{
    Paddock__V1__TagTemplateRequest request = PADDOCK__V1__TAG_TEMPLATE_REQUEST__INIT;
    request.template_ = call->operands[0];
    request.tags = call->operands + 1;
    request.n_tags = call->operand_count - 1;
    return client_command(call, NULL, &pd_method_tag_template, &request.base, NULL, err);
}

static int run_untag(cli_call *call, pd_error *err)
{
    Paddock__V1__UntagTemplateRequest request = PADDOCK__V1__UNTAG_TEMPLATE_REQUEST__INIT;
    request.template_ = call->operands[0];
    request.tags = call->operands + 1;
    request.n_tags = call->operand_count - 1;
    return client_command(call, NULL, &pd_method_untag_template, &request.base, NULL, err);
}

static int delete_one(const cli_call *call, client *api, const char *name, pd_error *err)
{
    Paddock__V1__DeleteTemplateRequest request = PADDOCK__V1__DELETE_TEMPLATE_REQUEST__INIT;
    request.template_ = (char *)name;
    return client_call(api, &pd_method_delete_template, &request.base, call->arena, NULL, err);
}

static int run_delete(cli_call *call, pd_error *err)
{
    return client_delete_each(call, delete_one, err);
}

const cli_command template_list_command = {
    .name = "template list",
    .summary = "List the templates that you have built",
    .example = "paddock template list",
    .run = run_list,
};

const cli_command template_show_command = {
    .name = "template show",
    .summary = "Describe a template, and the build that a sandbox would start from",
    .operands = "NAME[:TAG|:BUILD_ID]",
    .example = "paddock template show web:stable",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_show,
};

const cli_command template_tag_command = {
    .name = "template tag",
    .summary = "Point tags at one of a template's builds",
    .operands = "NAME[:TAG|:BUILD_ID] TAG...",
    .example = "paddock template tag web:candidate stable default",
    .min_operands = 2,
    .max_operands = SIZE_MAX,
    .run = run_tag,
};

const cli_command template_untag_command = {
    .name = "template untag",
    .summary = "Remove tags; a build that has none expires",
    .operands = "NAME TAG...",
    .example = "paddock template untag web candidate",
    .min_operands = 2,
    .max_operands = SIZE_MAX,
    .run = run_untag,
};

const cli_command template_delete_command = {
    .name = "template delete",
    .summary = "Delete templates with their builds; sandboxes that were made from them run on",
    .operands = "NAME...",
    .example = "paddock template delete web",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run_delete,
};
