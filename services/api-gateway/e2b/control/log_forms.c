#include "services/api-gateway/e2b/control/log_forms.h"

#include "services/api-gateway/e2b/control/query.h"
#include "services/api-gateway/e2b/control/times.h"

#define MAX_ENTRIES 1000
#define LOWEST_LEVEL PADDOCK__V1__SANDBOX_LOG_LEVEL__SANDBOX_LOG_LEVEL_DEBUG

typedef Paddock__V1__SandboxLogEntry log_entry;

/* In the native order, from LOWEST_LEVEL. */
static const char *const levels[] = {"debug", "info", "warn", "error", NULL};

static int read_old_query(const pd_url_query *query, pd_arena *arena, uint64_t *limit,
                          Paddock__V1__ListSandboxLogRequest *request, pd_error *err)
{
    struct e2b_moment start;
    if (e2b_check_query(query, (const char *[]){"start", "limit", NULL}, err) < 0 ||
        e2b_read_moment(query, "start", E2B_MILLISECONDS, arena, &start, err) < 0 ||
        e2b_read_number(query, "limit", INT32_MAX, limit, err) < 0)
        return -1;
    request->start_time = start.first;
    return 0;
}

static int read_v2_query(const pd_url_query *query, pd_arena *arena, uint64_t *limit,
                         Paddock__V1__ListSandboxLogRequest *request, pd_error *err)
{
    static const char *const names[] = {"cursor", "limit", "direction", "level", "search", NULL};
    static const char *const directions[] = {"forward", "backward", NULL};
    struct e2b_moment cursor;
    size_t direction = 0;
    size_t level = 0;
    if (e2b_check_query(query, names, err) < 0 ||
        e2b_read_moment(query, "cursor", E2B_MILLISECONDS, arena, &cursor, err) < 0 ||
        e2b_read_number(query, "limit", MAX_ENTRIES, limit, err) < 0 ||
        e2b_read_word(query, "direction", directions, &direction, err) < 0 ||
        e2b_read_word(query, "level", levels, &level, err) < 0)
        return -1;
    request->newest_first = direction == 1;
    if (request->newest_first)
        request->end_time = cursor.last;
    else
        request->start_time = cursor.first;
    request->min_level = LOWEST_LEVEL + level;
    const char *search = pd_url_query_get(query, "search");
    if (search)
        request->contains = pd_arena_strdup(arena, search);
    return 0;
}

int e2b_read_log_query(const pd_url_query *query, bool v2, pd_arena *arena,
                       struct e2b_log_query *asked, pd_error *err)
{
    *asked = (struct e2b_log_query){PADDOCK__V1__LIST_SANDBOX_LOG_REQUEST__INIT, .v2 = v2};
    uint64_t limit = MAX_ENTRIES;
    if ((v2 ? read_v2_query : read_old_query)(query, arena, &limit, &asked->request, err) < 0)
        return -1;
    asked->limit = PD_MIN(limit, MAX_ENTRIES);
    asked->request.page_size = (uint32_t)asked->limit;
    return 0;
}

static const char *level_name(const log_entry *entry)
{
    size_t index = (size_t)entry->level - LOWEST_LEVEL;
    return index < PD_COUNT(levels) - 1 ? levels[index] : "info";
}

static const char *source_name(const log_entry *entry)
{
    switch (entry->source) {
    case PADDOCK__V1__SANDBOX_LOG_SOURCE__SANDBOX_LOG_SOURCE_LIFECYCLE:
        return "lifecycle";
    case PADDOCK__V1__SANDBOX_LOG_SOURCE__SANDBOX_LOG_SOURCE_COMMAND:
        return "command";
    case PADDOCK__V1__SANDBOX_LOG_SOURCE__SANDBOX_LOG_SOURCE_KERNEL:
        return "kernel";
    default:
        return "output";
    }
}

/* Here and in a line, ours are set last, so that no field of a guest's can stand in for them. */
static json_t *describe_fields(const log_entry *entry)
{
    json_t *fields = json_object();
    for (size_t i = 0; i < entry->n_fields; i++)
        json_object_set_new(fields, entry->fields[i]->key, json_string(entry->fields[i]->value));
    json_object_set_new(fields, "logger", json_string(source_name(entry)));
    return fields;
}

static json_t *describe_entry(const log_entry *entry)
{
    return json_pack("{so ss ss so}", "timestamp", e2b_describe_time(entry->time), "level",
                     level_name(entry), "message", entry->message, "fields",
                     describe_fields(entry));
}

/* E2B's CLI parses each line as JSON, and adds the time to it. */
static json_t *describe_line(const log_entry *entry)
{
    pd_auto(json_t) json_t *line = describe_fields(entry);
    json_object_del(line, "timestamp");
    json_object_set_new(line, "level", json_string(level_name(entry)));
    json_object_set_new(line, "message", json_string(entry->message));
    pd_autobuffer pd_buffer text = {0};
    pd_json_print(line, 0, &text);
    return json_pack("{so ss}", "timestamp", e2b_describe_time(entry->time), "line",
                     pd_buffer_text(&text));
}

static bool belongs_after(const log_entry *one, const log_entry *other, bool newest_first)
{
    int64_t lead = pd_timestamp_us(one->time) - pd_timestamp_us(other->time);
    return newest_first ? lead < 0 : lead > 0;
}

/* By insertion, since a page is nearly in order and lines of one moment must keep theirs. */
static const log_entry **sorted_by_time(log_entry *const *entries, size_t count, bool newest_first,
                                        pd_arena *arena)
{
    const log_entry **sorted = pd_arena_array(arena, count, sizeof *sorted);
    for (size_t i = 0; i < count; i++) {
        size_t at = i;
        for (; at > 0 && belongs_after(sorted[at - 1], entries[i], newest_first); at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = entries[i];
    }
    return sorted;
}

static json_t *describe_each(const log_entry *const *entries, size_t count,
                             json_t *(*describe)(const log_entry *entry))
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, describe(entries[i]));
    return list;
}

json_t *e2b_describe_log(const struct e2b_log_query *asked,
                         const Paddock__V1__ListSandboxLogResponse *page)
{
    pd_autoarena pd_arena arena = {0};
    size_t count = PD_MIN(page->n_entries, asked->limit);
    const log_entry **sorted =
        sorted_by_time(page->entries, count, asked->request.newest_first, &arena);
    json_t *entries = describe_each(sorted, count, describe_entry);
    if (asked->v2)
        return json_pack("{so}", "logs", entries);
    return json_pack("{so so}", "logs", describe_each(sorted, count, describe_line), "logEntries",
                     entries);
}
