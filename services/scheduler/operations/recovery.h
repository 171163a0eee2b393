/* Giving up VMs that are gone or out of reach, and bringing their sandboxes back. These block. */
#pragma once

#include "services/scheduler/policy/sandbox.h"
#include "services/scheduler/scheduler.h"

/* For a VM that its host no longer has. It does nothing unless that generation still runs. */
int recovery_write_off(struct scheduler *scheduler, const struct sandbox *seen, const char *cause,
                       pd_error *err);

/* For all that run on a host whose lease has run out. It fails with PD_ABORTED if the host has been
 * heard from within `host.lease`, because its VMs may then still have egress. */
int recovery_write_off_host(struct scheduler *scheduler, const char *host_id, pd_error *err);

/* Resumes the stranded sandboxes that are due another try. */
int recovery_resume_stranded(struct scheduler *scheduler, pd_error *err);
