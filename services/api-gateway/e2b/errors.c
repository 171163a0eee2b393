#include "services/api-gateway/e2b/errors.h"

#include <string.h>

#include "common/base/reason.h"
#include "services/api-gateway/protocol/connect.h"

/* The SDKs, and programs that use them, look for these words. */
#define GONE_MESSAGE "The sandbox was not found"
#define GONE_CAUSE "the sandbox was killed or reached its end of life, or is paused"

static bool is_gone(const pd_error *err)
{
    return pd_error_is(err, PD_REASON_SANDBOX_NOT_FOUND) ||
           pd_error_is(err, PD_REASON_SANDBOX_NOT_RUNNING);
}

static int http_status(const pd_error *err)
{
    static const struct {
        const char *reason;
        int status;
    } special[] = {
        {PD_REASON_DISK_FULL, 507},       {PD_REASON_IDEMPOTENCY_KEY_REUSED, 409},
        {PD_REASON_NO_CAPACITY, 503},     {PD_REASON_SANDBOX_NOT_RUNNING, 404},
        {PD_REASON_SHAPE_TOO_LARGE, 400}, {PD_REASON_STORE_FULL, 507},
        {PD_REASON_USER_NOT_FOUND, 401},  {PD_REASON_VOLUME_FULL, 507},
    };
    for (size_t i = 0; i < PD_COUNT(special); i++)
        if (pd_error_is(err, special[i].reason))
            return special[i].status;
    return connect_http_status(err->code);
}

json_t *e2b_error_body(enum e2b_dialect dialect, const pd_error *err, const char *sandbox_id)
{
    if (dialect == E2B_ENVD && sandbox_id && is_gone(err))
        return json_pack("{so ss si}", "sandboxId", pd_json_text(sandbox_id, strlen(sandbox_id)),
                         "message", GONE_MESSAGE, "code", 502);
    return json_pack("{si ss}", "code", http_status(err), "message", err->message);
}

void e2b_error_for_rpc(pd_error *status, const char *user)
{
    if (is_gone(status))
        pd_error_set(status, PD_UNAVAILABLE, "", GONE_MESSAGE ": " GONE_CAUSE);
    else if (pd_error_is(status, PD_REASON_USER_NOT_FOUND))
        pd_error_set(status, PD_UNAUTHENTICATED, "", "invalid username: '%s'", user);
    else if (pd_error_is(status, PD_REASON_DISK_FULL))
        status->code = PD_INTERNAL; /* the SDKs take its own code for a rate limit */
    else if (status->code == PD_FAILED_PRECONDITION)
        status->code = PD_INVALID_ARGUMENT;
}

int e2b_unsupported(const char *feature, pd_error *err)
{
    return pd_fail(err, PD_UNIMPLEMENTED, "Paddock does not support %s; see its docs/e2b.md",
                   feature);
}
