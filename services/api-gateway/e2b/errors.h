/* Native errors in the shapes from which E2B's SDKs choose their exceptions. */
#pragma once

#include "common/json/json.h"

enum e2b_dialect {
    E2B_CONTROL_PLANE,
    E2B_VOLUME_CONTENT, /* e2b_fail sends its code as a string */
    E2B_ENVD,
    E2B_ENVD_RPC,
};

/* For the plain HTTP dialects. The body's "code" is the HTTP status. `sandbox_id` may be NULL.
 */
json_t *e2b_error_body(enum e2b_dialect dialect, const pd_error *err, const char *sandbox_id);

/* Rewrites the status of one of envd's Connect calls, made as `user`. */
void e2b_error_for_rpc(pd_error *status, const char *user);

/* Fails for a feature of E2B's that Paddock lacks. */
int e2b_unsupported(const char *feature, pd_error *err);
