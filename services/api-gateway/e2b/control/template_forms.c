#include "services/api-gateway/e2b/control/template_forms.h"

#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "e2b/templates.pb-c.h"
#include "services/api-gateway/e2b/control/build_forms.h"
#include "services/api-gateway/e2b/control/query.h"
#include "services/api-gateway/e2b/control/settings.h"
#include "services/api-gateway/e2b/control/times.h"
#include "services/api-gateway/e2b/errors.h"

#define TEAM_CHARACTERS PD_LOWER_CASE_AND_DIGITS "-_"
/* The SDKs insist on a build's id and on times, also where there are none. */
#define NO_BUILD "00000000-0000-0000-0000-000000000000"
static const Google__Protobuf__Timestamp no_time = GOOGLE__PROTOBUF__TIMESTAMP__INIT;

char *e2b_without_team(const char *text, pd_arena *arena)
{
    char *name = pd_text_lower(pd_arena_strdup(arena, text));
    char *slash = name + strspn(name, TEAM_CHARACTERS);
    return slash > name && *slash == '/' && slash[1] ? slash + 1 : name;
}

char *e2b_template_name(const char *text, pd_arena *arena)
{
    char *name = e2b_without_team(text, arena);
    char *tag = strchr(name, ':');
    if (tag && tag > name && strcmp(tag, ":default") == 0)
        *tag = '\0';
    return name;
}

int e2b_read_template_list(const pd_url_query *query, Paddock__V1__ListTemplatesRequest *request,
                           pd_error *err)
{
    /* The API key decides the team. */
    static const char *const names[] = {"limit", "nextToken", "teamID", NULL};
    if (e2b_check_query(query, names, err) < 0)
        return -1;
    return e2b_read_page(query, &request->page_size, &request->page_token, err);
}

int e2b_read_tagging(const json_t *body, pd_arena *arena, Paddock__V1__TagTemplateRequest *request,
                     pd_error *err)
{
    E2b__AssignTagsBody *given;
    if (e2b_decode(&e2b__assign_tags_body__descriptor, body, arena, &given, err) < 0)
        return -1;
    request->template_ = e2b_template_name(given->target, arena);
    request->tags = given->tags;
    request->n_tags = given->n_tags;
    return 0;
}

int e2b_read_untagging(const json_t *body, pd_arena *arena,
                       Paddock__V1__UntagTemplateRequest *request, pd_error *err)
{
    E2b__RemoveTagsBody *given;
    if (e2b_decode(&e2b__remove_tags_body__descriptor, body, arena, &given, err) < 0)
        return -1;
    request->template_ = e2b_template_name(given->name, arena);
    request->tags = given->tags;
    request->n_tags = given->n_tags;
    return 0;
}

int e2b_check_template_update(const json_t *body, pd_arena *arena, pd_error *err)
{
    E2b__TemplateUpdateBody *update;
    if (e2b_decode(&e2b__template_update_body__descriptor, body, arena, &update, err) < 0)
        return -1;
    return update->public_ ? e2b_unsupported("templates that other tenants can use", err) : 0;
}

json_t *e2b_describe_template(const Paddock__V1__Template *template)
{
    const char *name = template->name;
    bool stock = template->stock;
    json_t *object = json_pack("{ss s[s] s[s] sb sb ss ss si}", "templateID", name, "names", name,
                               "aliases", name, "public", stock, "isDefault", stock, "buildID",
                               *template->build_id ? template->build_id : NO_BUILD, "buildStatus",
                               stock ? "ready" : e2b_build_status(template->latest_state),
                               "buildCount", (int)template->build_count);
    json_object_set_new(object, "createdAt",
                        e2b_describe_time(stock ? &no_time : template->create_time));
    json_object_set_new(object, "updatedAt",
                        e2b_describe_time(stock ? &no_time : template->update_time));
    /* Paddock records none of these. */
    json_object_update_new(object,
                           json_pack("{sn sn si}", "createdBy", "lastSpawnedAt", "spawnCount", 0));
    e2b_describe_shape(template->shape, object);
    return object;
}

json_t *e2b_describe_tags(const Paddock__V1__Template *template)
{
    json_t *tags = json_array();
    for (size_t i = 0; i < template->n_tags; i++) {
        const Paddock__V1__Template__Tag *tag = template->tags[i];
        json_array_append_new(tags,
                              json_pack("{ss ss so}", "tag", tag->name, "buildID", tag->build_id,
                                        "createdAt", e2b_describe_time(tag->update_time)));
    }
    return tags;
}

static bool is_among(const char *tag, const Paddock__V1__TagTemplateRequest *request)
{
    for (size_t i = 0; i < request->n_tags; i++)
        if (strcasecmp(request->tags[i], tag) == 0)
            return true;
    return false;
}

json_t *e2b_describe_tagging(const Paddock__V1__TagTemplateRequest *request,
                             const Paddock__V1__Template *template)
{
    json_t *tags = json_array();
    const char *build_id = NO_BUILD;
    for (size_t i = 0; i < template->n_tags; i++) {
        if (is_among(template->tags[i]->name, request)) {
            json_array_append_new(tags, json_string(template->tags[i]->name));
            build_id = template->tags[i]->build_id;
        }
    }
    return json_pack("{so ss}", "tags", tags, "buildID", build_id);
}
