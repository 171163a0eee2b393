/* Reads the scheduler's events, and applies retention, on threads of their own. */
#pragma once

#include "services/governor/monitoring/service.h"

typedef struct monitoring_chores monitoring_chores;

monitoring_chores *monitoring_chores_start(struct monitoring *service, int64_t trim_interval_ms);
void monitoring_chores_stop(monitoring_chores *chores);
PD_DEFINE_CLEANUP(monitoring_chores, monitoring_chores_stop)
