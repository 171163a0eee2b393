/* Starting a sandbox. A create, a resume, a fork and a rollback differ only in their snapshot. */
#pragma once

#include "services/host-worker/worker/worker.h"

/* Blocks until the sandbox runs commands. `err` may not be NULL. */
int start_sandbox(worker *host, const Paddock__Internal__V1__StartSandboxRequest *request,
                  bool *pooled, pd_error *err);
