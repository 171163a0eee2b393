#include "services/api-gateway/e2b/control/missing.h"

const struct e2b_route e2b_missing_routes[] = {
    {.pattern = "/access-tokens", .unsupported = "E2B's logins (use an API key)"},
    {.pattern = "/admin", .unsupported = "E2B's administration (use `paddock tenant`)"},
    {.pattern = "/api-keys", .unsupported = "managing keys this way (use `paddock key`)"},
    {.pattern = "/nodes", .unsupported = "managing hosts this way (use `paddock host`)"},
    {.pattern = "/sandboxes/?*/paused-retention", .unsupported = "expiry of paused sandboxes"},
    {.pattern = "/teams", .unsupported = "teams or their metrics"},
    {.pattern = "/unstable", .unsupported = "E2B's unstable routes"},
    {NULL},
};
