/* The services that the scheduler offers. */
#pragma once

#include "services/scheduler/scheduler.h"

/* Each adds one service to the scheduler's server. */
void api_serve_sandboxes(struct scheduler *scheduler);
void api_serve_snapshots(struct scheduler *scheduler);
void api_serve_tenants(struct scheduler *scheduler);
void api_serve_identity(struct scheduler *scheduler);
void api_serve_browser_sign_in(struct scheduler *scheduler);
void api_serve_quotas(struct scheduler *scheduler);
void api_serve_budgets(struct scheduler *scheduler);
void api_serve_hosts(struct scheduler *scheduler);
void api_serve_enrolment(struct scheduler *scheduler);
void api_serve_network(struct scheduler *scheduler);
void api_serve_directory(struct scheduler *scheduler);
void api_serve_monitor_directory(struct scheduler *scheduler);
void api_serve_egress_directory(struct scheduler *scheduler);
void api_serve_workshop(struct scheduler *scheduler);
void api_serve_toolshed(struct scheduler *scheduler);
