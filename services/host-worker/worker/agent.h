/* What the worker asks of a guest's agent. Each call blocks. */
#pragma once

#include "services/host-worker/worker/guest.h"
#include "services/host-worker/worker/templates.h"

/* Waits for a new VM to boot, and readies it to be saved as the template's snapshot. */
int agent_prepare(guest *booting, const disk_template *source, pd_error *err);

/* Readies a restored VM for its first command. */
int agent_warm(guest *restored, const disk_template *source, pd_error *err);

/* Sets a restored VM's clock, reseeds its generator, and makes it the sandbox of `request`. */
int agent_activate(guest *restored, const disk_template *source,
                   const Paddock__Internal__V1__StartSandboxRequest *request, pd_error *err);
