/* One proxy's questions, relayed to the broker or the governor with the grant of the sandbox that
 * each names. The answers hold secrets: they go straight to the proxy, and nowhere else. */
#pragma once

#include "common/base/map.h"
#include "common/rpc/client.h"
#include "services/egress-gateway/supervisor/proxy_process.h"

#define MAX_OPEN_QUESTIONS 256
/* These are counted apart, so that requests that wait for approvals hold up no others. */
#define MAX_OPEN_HOLD_STEPS 1024

typedef struct questions questions;

/* `sandboxes` has the attachments that the proxy may ask about. All four must outlast it. */
questions *questions_new(pd_rpc_channel *broker, pd_rpc_channel *governor, proxy_process *proxy,
                         const pd_map *sandboxes);
/* Accepts NULL. */
void questions_free(questions *self);

void questions_take(questions *self, const from_proxy *message);
