/* Builds' logs. An entry's position counts from 0, with no gaps. */
#pragma once

#include "paddock/v1/templates.pb-c.h"
#include "services/template-builder/tables/scope.h"

int log_length(const struct scope *scope, const char *build_id, int64_t *length, pd_error *err);

/* Stores encoded entries from `position` on, unless the job has lost the build. Repeating it does
 * no harm. */
int log_append(const struct scope *scope, const char *job_id, const char *build_id,
               int64_t position, const pd_db_value *entries, size_t count, pd_error *err);

/* Fills in the next entries after `offset`, and `next_offset`. It also sets `build` once there are
 * no more, or with `follow`, once there never will be. */
int log_read(const struct scope *scope, const char *build_id, uint64_t offset, bool follow,
             Paddock__V1__ReadBuildLogResponse *response, pd_error *err);
