#pragma once

#include "services/guest-agent/agent.h"

/* From now on, copies the kernel's messages to the sandbox's log. */
int kernel_log_start(struct agent *agent, pd_error *err);
