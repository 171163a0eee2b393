#include "services/template-builder/work/build_log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/text.h"
#include "common/message/time.h"
#include "services/template-builder/tables/log.h"

#define FLUSH_INTERVAL_MS 150
#define IDLE_INTERVAL_MS 3600000
/* An entry's cost besides its text, so that empty lines count too. */
#define ENTRY_BYTES 64
#define BATCH_ENTRIES 1000

struct build_logs {
    pd_monitor monitor;
    pd_list open;
    pd_ticker *flusher;
};

struct build_log {
    pd_list link;
    struct job *job;
    const char *build_id;

    /* The job's thread alone uses these. */
    Paddock__V1__BuildPhase phase;
    unsigned step;
    pd_buffer line;
    bool after_return;
    size_t output_room;
    bool has_failed;
    bool is_full;

    pd_monitor monitor;
    int64_t position; /* of the first that waits */
    pd_arena arena;
    pd_buffer waiting; /* of pd_db_value */
};

static size_t waiting_count(const build_log *log)
{
    return log->waiting.length / sizeof(pd_db_value);
}

static int store_waiting(build_log *log, pd_error *err)
{
    PD_LOCK(&log->monitor);
    while (waiting_count(log) > 0) {
        pd_autoarena pd_arena arena = {0};
        const struct scope scope = {log->job->scope.db, log->job->scope.tenant_id, &arena};
        size_t count = PD_MIN(waiting_count(log), BATCH_ENTRIES);
        if (log_append(&scope, log->job->id, log->build_id, log->position,
                       (const pd_db_value *)(void *)log->waiting.data, count, err) < 0)
            return -1;
        log->position += (int64_t)count;
        pd_buffer_consume(&log->waiting, count * sizeof(pd_db_value));
    }
    pd_arena_done(&log->arena);
    return 0;
}

static int store_all(void *user, pd_error *err)
{
    struct build_logs *logs = user;
    PD_LOCK(&logs->monitor);
    if (!pd_list_empty(&logs->open))
        pd_ticker_hurry(logs->flusher, FLUSH_INTERVAL_MS);
    PD_LIST_EACH (node, &logs->open)
        if (store_waiting(PD_CONTAINER(node, build_log, link), err) < 0)
            return -1;
    return 0;
}

struct build_logs *build_logs_new(void)
{
    struct build_logs *logs = pd_new(struct build_logs);
    pd_monitor_init(&logs->monitor);
    pd_list_init(&logs->open);
    logs->flusher = pd_ticker_start("writing of logs", IDLE_INTERVAL_MS, store_all, logs);
    return logs;
}

void build_logs_free(struct build_logs *logs)
{
    pd_ticker_stop(logs->flusher);
    pd_monitor_done(&logs->monitor);
    free(logs);
}

build_log *build_log_open(struct job *job, const char *build_id, pd_error *err)
{
    int64_t position;
    if (log_length(&job->scope, build_id, &position, err) < 0)
        return NULL;
    build_log *log = pd_new(build_log);
    *log = (build_log){.job = job,
                       .build_id = build_id,
                       .output_room = job->builder->settings->max_log_mib * PD_MIB,
                       .position = position};
    pd_monitor_init(&log->monitor);
    PD_LOCK(&job->builder->logs->monitor);
    pd_list_append(&job->builder->logs->open, &log->link);
    pd_ticker_hurry(job->builder->logs->flusher, FLUSH_INTERVAL_MS);
    return log;
}

void build_log_close(build_log *log)
{
    if (!log)
        return;
    PD_LOCK(&log->job->builder->logs->monitor);
    pd_list_remove(&log->link);
    pd_monitor_done(&log->monitor);
    pd_buffer_done(&log->line);
    pd_buffer_done(&log->waiting);
    pd_arena_done(&log->arena);
    free(log);
}

static void add_entry(build_log *log, bool output, char *text)
{
    pd_utf8_repair(text);
    PD_LOCK(&log->monitor);
    Paddock__V1__BuildLogEntry entry = PADDOCK__V1__BUILD_LOG_ENTRY__INIT;
    entry.time = pd_timestamp_new(&log->arena, pd_wall_us());
    entry.phase = log->phase;
    entry.step = log->step;
    entry.failure = log->has_failed;
    entry.output = output;
    entry.text = text;
    pd_db_value value = pd_db_message(&entry, &log->arena);
    pd_buffer_append(&log->waiting, &value, sizeof value);
}

static void end_line(build_log *log)
{
    size_t cost = log->line.length + ENTRY_BYTES;
    if (cost <= log->output_room) {
        log->output_room -= cost;
        add_entry(log, true, (char *)pd_buffer_text(&log->line));
    } else {
        char note[] = "The log is full, so further output is left out";
        add_entry(log, false, note);
        log->is_full = true;
    }
    pd_buffer_truncate(&log->line, 0);
}

static void end_any_line(build_log *log)
{
    if (log->line.length > 0)
        end_line(log);
    log->after_return = false;
}

void build_log_enter(build_log *log, Paddock__V1__BuildPhase phase, unsigned step)
{
    if (!log)
        return;
    end_any_line(log);
    log->phase = phase;
    log->step = step;
}

void build_log_note(build_log *log, const char *format, ...)
{
    if (!log)
        return;
    char text[MAX_LOG_LINE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *at = text; (at = strpbrk(at, "\r\n"));)
        *at = ' ';
    end_any_line(log);
    add_entry(log, false, text);
}

void build_log_fail(build_log *log, const char *why)
{
    if (!log)
        return;
    end_any_line(log);
    log->has_failed = true;
    build_log_note(log, "Failed: %s", why);
}

static void add_byte(build_log *log, uint8_t byte)
{
    bool completes_end = log->after_return && (byte == '\n' || byte == '\r');
    log->after_return = byte == '\r';
    if (byte == '\n' || byte == '\r') {
        if (!completes_end)
            end_line(log);
        return;
    }
    /* A character is not split, unless it is none. */
    size_t limit = (byte & 0xc0) == 0x80 ? MAX_LOG_LINE : MAX_LOG_LINE - 3;
    if (log->line.length >= limit)
        end_line(log);
    if (!log->is_full)
        pd_buffer_append(&log->line, byte ? &byte : (const uint8_t *)"?", 1);
}

void build_log_output(build_log *log, const void *data, size_t length)
{
    for (size_t i = 0; log && !log->is_full && i < length; i++)
        add_byte(log, ((const uint8_t *)data)[i]);
}

int build_log_flush(build_log *log, pd_error *err)
{
    if (!log)
        return 0;
    end_any_line(log);
    return store_waiting(log, err);
}
