/* The tools that servers have listed, and which definitions of them have been accepted. */
#pragma once

#include "services/tool-gateway/catalogue/listing.h"
#include "services/tool-gateway/tables/tables.h"

#define MAX_TENANT_TOOLS 100000

#define TOOL_STATE(name) PADDOCK__V1__TOOL_STATE__TOOL_STATE_##name

struct tool_list {
    Paddock__V1__Tool **items;
    size_t count;
};

/* Those that have these exposed names, in the same order. */
int tools_find(const struct tables *tables, char **names, size_t count, struct tool_list *found,
               pd_error *err);

/* Fills the response. */
int tools_list(const struct tables *tables, const Paddock__V1__ListToolsRequest *request,
               Paddock__V1__ListToolsResponse *response, pd_error *err);

struct tool_summary {
    const char *exposed_name;
    const char *policy_name;
    const char *text; /* what it is searched by, besides its name */
    size_t size;      /* of its definition */
};

/* Visits each accepted tool, by exposed name. */
int tools_summarize(const struct tables *tables,
                    void (*visit)(void *user, const struct tool_summary *tool), void *user,
                    pd_error *err);

/* These two are for changes. The first stores what a server lists now, and sets `held` to the names
 * of the tools that are thereby held, between spaces. */
int tools_store(const struct tables *tables, struct listing *listing, bool accept,
                const char **held, pd_error *err);
/* Sets `names` likewise. Fails with reason TOOL_CHANGED. */
int tools_accept(const struct tables *tables, const char *server, char **digests, size_t count,
                 const char **names, pd_error *err);
