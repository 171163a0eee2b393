/* Builds, from the queue to their result. Changes need the tenant locked. */
#pragma once

#include "common/call/page.h"
#include "services/template-builder/policy/names.h"
#include "services/template-builder/policy/origin.h"
#include "services/template-builder/tables/scope.h"

/* With the build's id, the key of the job that runs it. */
#define BUILD_JOB_PREFIX "build "

#define BUILD_STATE(name) PADDOCK__V1__BUILD_STATE__BUILD_STATE_##name
#define BUILD_PHASE(name) PADDOCK__V1__BUILD_PHASE__BUILD_PHASE_##name

struct new_build {
    const char *id;
    const char *template_id; /* NULL for a pull */
    const char *tags;        /* with spaces between */
    const Paddock__V1__Recipe *recipe;
    bool had_credentials;
    unsigned step_count;
};

/* As a draft. Fails with reason TOO_MANY_BUILDS. */
int builds_insert(const struct scope *scope, const struct new_build *build, uint64_t max_unfinished,
                  pd_error *err);

/* Queues a draft with this recipe, and cancels the older builds that it makes pointless. */
int builds_queue(const struct scope *scope, const struct new_build *build, pd_error *err);

/* Fails with reason BUILD_NOT_FOUND. */
int builds_get(const struct scope *scope, const char *id, Paddock__V1__Build **build,
               pd_error *err);

/* Of a build that has not ended. */
int builds_get_recipe(const struct scope *scope, const char *id, Paddock__V1__Recipe **recipe,
                      pd_error *err);

struct build_filter {
    const char *template_id; /* or NULL */
    unsigned states;         /* a bit for each; 0 for all */
    const char *tags;        /* with spaces between, of which one must point at it; or empty */
};

int builds_list(const struct scope *scope, struct build_filter filter, pd_page page,
                Paddock__V1__ListBuildsResponse *response, pd_error *err);

/* Stops its job too. One that has ended is left alone. */
int builds_cancel(const struct scope *scope, const char *id, const char *why, pd_error *err);

/* A build that has succeeded. */
struct built {
    const char *id;
    const char *template;
    const Paddock__V1__Shape *shape;
    struct origin origin;
};

/* It counts as a use. Fails with reason TEMPLATE_NOT_FOUND, saying which part is missing. */
int builds_resolve(const struct scope *scope, struct template_name name, struct built *built,
                   pd_error *err);

/* Of all tenants: the tenant and the id of the build that should run next, which waits and has no
 * living job. Tenants that have the fewest running go first. 1, or 0 if none waits. */
int builds_next(const struct scope *scope, const char **tenant_id, const char **id, pd_error *err);

struct attempt {
    int64_t number;     /* from 1 */
    int64_t elapsed_ms; /* since the first began */
    bool is_pull;
    bool had_credentials;
    Paddock__V1__Recipe *recipe;
};

/* Marks it as running. 1, or 0 if it does not wait to be run. */
int builds_begin(const struct scope *scope, const char *id, struct attempt *attempt, pd_error *err);

/* An attempt that a replica gave up only because it was shut down is not counted. */
int builds_excuse_attempt(const struct scope *scope, const char *id, pd_error *err);

/* Records `summary`'s origin, shape, counts and failure. `origin` is NULL unless it made a
 * template. */
int builds_end(const struct scope *scope, const char *id, const Paddock__V1__Build *summary,
               const struct origin *origin, pd_error *err);
