#pragma once

#include "common/audit/event.h"
#include "common/message/sandbox_log.h"
#include "paddock/v1/sandboxes.pb-c.h"

/* An event as its sandbox's log tells it. */
pd_log_entry *lifecycle_entry(const Paddock__V1__Event *event, pd_arena *arena);
/* The same for the audit log. It borrows from `event`. */
pd_audit_event *lifecycle_event(const Paddock__V1__Event *event, pd_arena *arena);
