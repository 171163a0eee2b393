/* One line per record on stderr, from any thread. Text from outside cannot break the line. */
#pragma once

#include "common/base/error.h"

typedef enum pd_log_level { PD_LOG_DEBUG, PD_LOG_INFO, PD_LOG_WARN, PD_LOG_ERROR } pd_log_level;
typedef enum pd_log_format { PD_LOG_TEXT, PD_LOG_JSON } pd_log_format;

/* Call before any thread starts. `program` must last. */
void pd_log_setup(const char *program, pd_log_level level, pd_log_format format);
pd_log_level pd_log_threshold(void);

/* "warn", as settings and log lines spell it. */
const char *pd_log_level_name(pd_log_level level);

void pd_log(pd_log_level level, const char *format, ...) PD_PRINTF(2, 3);

#define pd_log_debug(...) pd_log(PD_LOG_DEBUG, __VA_ARGS__)
#define pd_log_info(...) pd_log(PD_LOG_INFO, __VA_ARGS__)
#define pd_log_warn(...) pd_log(PD_LOG_WARN, __VA_ARGS__)
#define pd_log_error(...) pd_log(PD_LOG_ERROR, __VA_ARGS__)
