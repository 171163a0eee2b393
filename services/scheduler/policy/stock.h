/* The stock templates that hosts report. */
#pragma once

#include "services/scheduler/policy/host.h"

typedef Paddock__Internal__V1__Heartbeat__Template stock_template;

/* NULL if this host lacks it. */
const stock_template *stock_find(const host_report *report, const char *name);

bool stock_has(struct host_list hosts, const char *name);

/* Each name once, as the host that was heard from last has it. */
stock_template **stock_list(struct host_list hosts, size_t *count, pd_arena *arena);

/* For sandboxes of the one with that name. */
struct shape stock_default_shape(struct host_list hosts, const char *name);

/* For the message that a template was not found: how to get it, or else some that exist. */
const char *stock_advise(struct host_list hosts, const char *missing, pd_arena *arena);
