/* Expires sandboxes' histories by their retention, and disposes of hidden snapshots. */
#pragma once

#include "services/scheduler/scheduler.h"
#include "services/scheduler/ticker.h"

struct ticker *janitor_start(struct scheduler *scheduler);
