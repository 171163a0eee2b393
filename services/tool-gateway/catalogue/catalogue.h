/* A tenant's accepted tools, as one policy lets them be seen. Their names and index are kept in
 * memory until the tables change; their definitions are read when they are shown. */
#pragma once

#include "common/policy/tools.h"
#include "services/tool-gateway/catalogue/index.h"
#include "services/tool-gateway/gateway.h"
#include "services/tool-gateway/tables/tools.h"

#define DEFAULT_HITS 10
#define MAX_QUERY 1024

shelf *catalogues_new(void);

struct reader {
    struct gateway *gateway;
    struct tables tables;
    const pd_policy *policy; /* NULL sees them all */
};

/* A page of those whose exposed names come after `after`, which may be NULL. `last` is then where
 * the next page begins, or NULL at the end. */
int catalogue_list(const struct reader *reader, const char *after, struct tool_list *found,
                   const char **last, pd_error *err);

/* The best first. A `limit` of 0 is DEFAULT_HITS. */
int catalogue_search(const struct reader *reader, const char *query, uint64_t limit,
                     struct tool_list *found, size_t *matching, pd_error *err);

/* "<server>/<tool>", as policies name it. */
const char *policy_name_of(const Paddock__V1__Tool *tool, pd_arena *arena);
