/* The metrics of the whole fleet, which every replica reads from Postgres. */
#pragma once

#include "common/db/db.h"
#include "common/loop/ticker.h"

pd_ticker *census_start(pd_db *db);
