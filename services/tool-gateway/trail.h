/* The tool-gateway's part of the audit log. */
#pragma once

#include "common/audit/event.h"
#include "common/base/random.h"
#include "paddock/v1/tools.pb-c.h"
#include "services/tool-gateway/gateway.h"

/* One record. Set the first three members, or `grant` in place of the tenant, in a zeroed one. */
struct deed {
    struct gateway *gateway;
    pd_arena *arena;
    const char *tenant_id;
    const char *grant; /* a sandbox's, which makes the record that sandbox's */
    pd_audit_event *event;
    char id[PD_ID_SIZE];
};

/* Starts the event, to which the caller may add. `action` is borrowed. */
void deed_describe(struct deed *deed, const char *action, const char *server);
void deed_detail(struct deed *deed, const char *name, const char *value);
/* Notes the secrets that the gateway sends to that server. */
void deed_name_secrets(struct deed *deed, const Paddock__V1__ToolServer *server);

/* Before anything leaves. If it fails, nothing may; and if deed_end is late or never comes, this
 * becomes a record with the outcome "begun". */
int deed_announce(struct deed *deed, pd_error *err);

/* `why` may be NULL. A failure to record it is logged. */
void deed_end(struct deed *deed, const char *outcome, const char *why);
