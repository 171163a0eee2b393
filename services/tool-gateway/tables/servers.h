/* The registered servers. */
#pragma once

#include "common/call/page.h"
#include "paddock/v1/tools.pb-c.h"
#include "services/tool-gateway/tables/tables.h"

#define MAX_SERVERS 1000

struct server {
    const char *version;
    Paddock__V1__ToolServer *settings; /* with what is output only, but for the counts of tools */
};

/* Fails with reason TOOL_SERVER_NOT_FOUND. */
int servers_find(const struct tables *tables, const char *name, struct server *found,
                 pd_error *err);

/* As the API describes them, with the counts. The list has up to one more than the page's size. */
int servers_describe(const struct tables *tables, const char *name,
                     Paddock__V1__ToolServer **described, pd_error *err);
int servers_list(const struct tables *tables, const pd_page *page, Paddock__V1__ToolServer ***items,
                 size_t *count, pd_error *err);

/* These two are for changes. `replaced` gets the version that is no more, or NULL. */
int servers_save(const struct tables *tables, const struct server *server, const char **replaced,
                 pd_error *err);
int servers_delete(const struct tables *tables, const char *name, const char **replaced,
                   pd_error *err);
