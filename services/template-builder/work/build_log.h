/* Writing a build's log. Entries reach Postgres within a moment, in batches. Every function that
 * takes a log accepts NULL, for work that nobody watches. */
#pragma once

#include "paddock/v1/templates.pb-c.h"
#include "services/template-builder/work/job.h"

enum { MAX_LOG_LINE = 4096 };

struct build_logs *build_logs_new(void);
void build_logs_free(struct build_logs *logs);

typedef struct build_log build_log;

/* It goes on after what earlier attempts wrote. NULL on failure. */
build_log *build_log_open(struct job *job, const char *build_id, pd_error *err);
void build_log_close(build_log *log);
PD_DEFINE_CLEANUP(build_log, build_log_close)

/* For the entries from here on. */
void build_log_enter(build_log *log, Paddock__V1__BuildPhase phase, unsigned step);

/* The builder's own words. */
void build_log_note(build_log *log, const char *format, ...) PD_PRINTF(2, 3);

/* The last note of a build that fails. */
void build_log_fail(build_log *log, const char *why);

/* Bytes as a command wrote them. LF, CRLF and CR each end a line, and a long line is split. */
void build_log_output(build_log *log, const void *data, size_t length);

/* Returns once all is stored. */
int build_log_flush(build_log *log, pd_error *err);
