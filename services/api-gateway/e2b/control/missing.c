#include "services/api-gateway/e2b/control/missing.h"

const struct e2b_route e2b_missing_routes[] = {
    {.pattern = "/access-tokens", .unsupported = "E2B's logins (use an API key)"},
    {.pattern = "/admin", .unsupported = "E2B's administration (use `paddock tenant`)"},
    {.pattern = "/api-keys", .unsupported = "managing keys this way (use `paddock key`)"},
    {.pattern = "/default-templates", .unsupported = "listing the stock templates"},
    {.pattern = "/nodes", .unsupported = "managing hosts this way (use `paddock host`)"},
    {.pattern = "/sandboxes/?*/paused-retention", .unsupported = "expiry of paused sandboxes"},
    {.pattern = "/teams", .unsupported = "teams or their metrics"},
    {.pattern = "/templates/?*", .method = "POST", .unsupported = "E2B's first build system"},
    {.pattern = "/templates/?*/builds/?*/logs",
     .unsupported = "reading a build's log by time (its status has the log by offset)"},
    {.pattern = "/templates/?*/tags/?*", .unsupported = "the history and statistics of tags"},
    {.pattern = "/unstable", .unsupported = "E2B's unstable routes"},
    {NULL},
};
