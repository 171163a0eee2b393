/* Builds' logs. An entry's position counts from 0, with no gaps. */
#pragma once

#include "paddock/v1/templates.pb-c.h"
#include "services/template-builder/tables/scope.h"

int log_length(const struct scope *scope, const char *build_id, int64_t *length, pd_error *err);

/* Stores encoded entries from `position` on, unless the job has lost the build. Repeating it does
 * no harm. */
int log_append(const struct scope *scope, const char *job_id, const char *build_id,
               int64_t position, const pd_db_value *entries, size_t count, pd_error *err);

/* Fills in the next entries after the request's offset, and `next_offset`. It also sets `build` if
 * this is the request's last response. */
int log_read(const struct scope *scope, const Paddock__V1__ReadBuildLogRequest *request,
             Paddock__V1__ReadBuildLogResponse *response, pd_error *err);
