/* E2B's templates and tags: their names, bodies, queries and JSON.
 *
 * A template's name serves as its `templateID`, as it does in a sandbox's info and in filters. */
#pragma once

#include "common/http/url.h"
#include "common/json/json.h"
#include "paddock/v1/templates.pb-c.h"

/* In lower case, and without a "team/" before it: a key sees one tenant's names only. */
char *e2b_without_team(const char *text, pd_arena *arena);

/* The native name of a template or a snapshot: the same, and without the tag ":default". */
char *e2b_template_name(const char *text, pd_arena *arena);

/* These three fill `request`, which is initialised, from `arena` or the query. */
int e2b_read_template_list(const pd_url_query *query, Paddock__V1__ListTemplatesRequest *request,
                           pd_error *err);
int e2b_read_tagging(const json_t *body, pd_arena *arena, Paddock__V1__TagTemplateRequest *request,
                     pd_error *err);
int e2b_read_untagging(const json_t *body, pd_arena *arena,
                       Paddock__V1__UntagTemplateRequest *request, pd_error *err);

/* Fails unless the body of a PATCH asks for what already holds. */
int e2b_check_template_update(const json_t *body, pd_arena *arena, pd_error *err);

json_t *e2b_describe_template(const Paddock__V1__Template *template);
json_t *e2b_describe_tags(const Paddock__V1__Template *template);

/* The answer to `request`, which left the template so. */
json_t *e2b_describe_tagging(const Paddock__V1__TagTemplateRequest *request,
                             const Paddock__V1__Template *template);
