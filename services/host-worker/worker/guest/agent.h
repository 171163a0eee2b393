/* What the worker asks of a guest's agent. Each call blocks. */
#pragma once

#include "paddock/internal/v1/records.pb-c.h"
#include "paddock/internal/v1/worker.pb-c.h"
#include "services/host-worker/trust/kit.h"
#include "services/host-worker/worker/guest/guest.h"

typedef Paddock__Internal__V1__TemplateRecord template_record;

int agent_await_boot(guest *booting, pd_error *err);
int agent_await_boot_for(guest *booting, int64_t timeout_ms, pd_error *err);

/* Readies a guest for its first command, or with `thorough` to be saved as a base. */
int agent_warm(guest *target, const template_record *source, bool thorough, pd_error *err);

/* `kit` may be NULL. Whatever a user has done to the guest's disk must not keep it from running, so
 * a failure is only logged. */
void agent_install_trust(guest *target, const trust_kit *kit);

/* Sets a guest's clock, reseeds its generator, and makes it the sandbox of `request`, with its
 * volumes. It gets `kit` unless it has it. */
int agent_activate(guest *target, const template_record *source, const trust_kit *kit,
                   const Paddock__Internal__V1__StartSandboxRequest *request, pd_error *err);

/* After its VM has stood still. A guest that does not answer soon keeps its wrong time. */
void agent_set_clock(guest *target);

/* Has the guest write its page cache to its disk. */
int agent_flush(guest *target, int64_t timeout_ms, pd_error *err);
