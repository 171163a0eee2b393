#pragma once

#include "common/message/sandbox_log.h"
#include "paddock/v1/sandboxes.pb-c.h"

/* An event as its sandbox's log tells it. */
pd_log_entry *lifecycle_entry(const Paddock__V1__Event *event, pd_arena *arena);
