/* The tools that a server lists, checked and in the form that is kept. It is pure. */
#pragma once

#include "common/base/map.h"
#include "common/json/json.h"
#include "paddock/v1/tools.pb-c.h"

#define MAX_SERVER_TOOLS 10000
#define MAX_DEFINITION (128 * PD_KIB)
#define MAX_LISTING (32 * PD_MIB)

/* The endpoint's own tools. */
#define SEARCH_TOOL "search_tools"
#define CALL_TOOL "call_tool"

struct listed_tool {
    char *name;
    char *exposed_name;
    char *definition; /* JSON with sorted keys, of only the members that sandboxes are shown */
    char *digest;
    char *description;
    char *keywords; /* the rest of what it is searched by */
};

/* Set `server` in a zeroed one. */
struct listing {
    const Paddock__V1__ToolServer *server;
    const char *protocol_version;
    pd_map tools; /* of struct listed_tool, by exposed name */
    size_t seen;
    size_t bytes;
    pd_buffer warnings; /* one on each line */
    size_t warning_count;
    pd_arena arena;
};

/* Takes a page of `tools/list`. A tool that cannot be used is left out, with a warning. It fails
 * only beyond the limits on the whole. */
int listing_add(struct listing *listing, json_t *tools, pd_error *err);

/* Leaves out a tool whose exposed name another server has. */
void listing_yield(struct listing *listing, const char *exposed_name, const char *server);

void listing_done(struct listing *listing);
#define scoped_listing pd_cleanup(listing_done)

/* SHA-256, in hex. */
char *digest_of(const char *text, pd_arena *arena);
