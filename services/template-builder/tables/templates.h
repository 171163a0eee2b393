/* Templates and their tags. Changes need the tenant locked. `tags` has spaces between. */
#pragma once

#include "common/call/page.h"
#include "paddock/v1/templates.pb-c.h"
#include "services/template-builder/tables/scope.h"

enum { MAX_TAGS = 256 };

/* By name, or else by id. Fails with reason TEMPLATE_NOT_FOUND. */
int templates_get(const struct scope *scope, const char *name, Paddock__V1__Template **template,
                  pd_error *err);

int templates_list(const struct scope *scope, pd_page page,
                   Paddock__V1__ListTemplatesResponse *response, pd_error *err);

/* Gives the id of the template with this name, which it makes if there is room and need. */
int templates_ensure(const struct scope *scope, const char *name, uint64_t max_count,
                     const char **id, pd_error *err);

/* Fails if the template could not take these tags as well as those that it has. */
int templates_check_room(const struct scope *scope, const char *id, const char *tags,
                         pd_error *err);

int templates_tag(const struct scope *scope, const char *id, const char *tags, const char *build_id,
                  pd_error *err);

/* Gives a build the tags that it asked for, but for those that point at a newer one. */
int templates_take_tags(const struct scope *scope, const char *build_id, pd_error *err);

/* Fails if one of them does not exist. */
int templates_untag(const struct scope *scope, const char *id, const char *tags, pd_error *err);

/* With its builds, whose jobs it stops. */
int templates_delete(const struct scope *scope, const char *id, pd_error *err);
