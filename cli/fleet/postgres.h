/* The local fleet's Postgres. It has no TCP port, and only the scheduler's user can reach its
 * socket and log in. */
#pragma once

#include "cli/fleet/fleet.h"

/* The folder of the programs that made the fleet's database, or else of the newest. */
const char *postgres_programs(const fleet *f, pd_error *err);

const char *postgres_url(const fleet *f);
