#pragma once

#include "common/db/migrate.h"

extern const pd_db_schema governor_schema;
