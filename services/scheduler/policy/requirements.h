/* What a sandbox's Placement asks of a host. NULL asks nothing. */
#pragma once

#include "services/scheduler/policy/host.h"

typedef Paddock__V1__Placement requirements;

/* For those of a request. */
int requirements_check(const requirements *wanted, pd_error *err);

bool requirements_are_met(const requirements *wanted, const host_report *report);

/* The refusal where no host meets them. Returns -1. */
int requirements_fail_unmet(const requirements *wanted, pd_error *err);
