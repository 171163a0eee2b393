/* Expires sandboxes' histories by their retention, and disposes of hidden snapshots. */
#pragma once

#include "common/loop/ticker.h"
#include "services/scheduler/scheduler.h"

pd_ticker *janitor_start(struct scheduler *scheduler);
