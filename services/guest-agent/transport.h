#pragma once

#include "services/guest-agent/agent.h"

/* Serves the host over the device that paddock.channel names on the kernel's command line. */
int transport_start(struct agent *agent, pd_error *err);
