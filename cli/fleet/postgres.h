/* The local fleet's Postgres. It has no TCP port. Each member that has a database has a
 * socket that only its user can reach, and may connect to that database alone. */
#pragma once

#include "cli/fleet/member.h"

/* The folder of the programs that made the fleet's database, or else of the newest. */
const char *postgres_programs(const fleet *f, pd_error *err);

const char *postgres_url(const member *owner);

/* Whether a member is newer than the fleet's data. Postgres gets its database as it next starts. */
bool postgres_lacks_database(const fleet *f);
