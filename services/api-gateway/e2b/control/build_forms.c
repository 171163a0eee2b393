#include "services/api-gateway/e2b/control/build_forms.h"

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "e2b/templates.pb-c.h"
#include "services/api-gateway/e2b/control/query.h"
#include "services/api-gateway/e2b/control/sandbox_forms.h"
#include "services/api-gateway/e2b/control/settings.h"
#include "services/api-gateway/e2b/control/template_forms.h"
#include "services/api-gateway/e2b/control/times.h"
#include "services/api-gateway/e2b/errors.h"

#define STATE(name) PADDOCK__V1__BUILD_STATE__BUILD_STATE_##name
enum { MAX_FREE_DISK_MIB = 512 * 1024, MAX_LOG_ENTRIES = 100 };

static const struct e2b_lacking draft_settings[] = {
    {"dockerfile", "null", "E2B's first build system (use Template.build)"},
    {NULL},
};

static int read_sizes(const E2b__NewBuildBody *draft, Paddock__V1__Recipe *recipe, pd_error *err)
{
    Paddock__V1__Shape *shape = recipe->shape;
    shape->vcpus = draft->cpucount;
    shape->memory_mib = draft->memorymb;
    if ((draft->maxcpucount && draft->maxcpucount < draft->cpucount) ||
        (draft->maxmemorymb && draft->maxmemorymb < draft->memorymb))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "maxCpuCount and maxMemoryMB must be at least cpuCount and memoryMB");
    if (draft->minfreediskmb > MAX_FREE_DISK_MIB)
        return pd_fail(err, PD_INVALID_ARGUMENT, "minFreeDiskMb must be at most %d",
                       MAX_FREE_DISK_MIB);
    /* Disks are sparse, so all of it is added, and an eighth for what ext4 keeps to itself. */
    recipe->extra_disk_mib = draft->minfreediskmb + draft->minfreediskmb / 8;
    return 0;
}

int e2b_read_draft(json_t *body, pd_arena *arena, Paddock__V1__CreateBuildRequest *request,
                   pd_error *err)
{
    E2b__NewBuildBody *draft;
    if (e2b_drop_settings(body, draft_settings, err) < 0 ||
        e2b_decode(&e2b__new_build_body__descriptor, body, arena, &draft, err) < 0)
        return -1;
    if (!*draft->name && !*draft->alias)
        return pd_fail(err, PD_INVALID_ARGUMENT, "name is missing");
    request->template_ = e2b_without_team(*draft->name ? draft->name : draft->alias, arena);
    request->tags = draft->tags;
    request->n_tags = draft->n_tags;
    request->draft = true;
    request->recipe = pd_message_new(arena, &paddock__v1__recipe__descriptor);
    request->recipe->shape = pd_message_new(arena, &paddock__v1__shape__descriptor);
    return read_sizes(draft, request->recipe, err);
}

const char *e2b_build_status(Paddock__V1__BuildState state)
{
    switch (state) {
    case STATE(QUEUED):
    case STATE(RUNNING):
        return "building";
    case STATE(SUCCEEDED):
        return "ready";
    case STATE(FAILED):
    case STATE(CANCELLED):
        return "error";
    default:
        return "waiting";
    }
}

static int read_statuses(const pd_url_query *query, pd_arena *arena,
                         Paddock__V1__ListBuildsRequest *request, pd_error *err)
{
    size_t count;
    char **statuses = e2b_read_words(query, "statuses", arena, &count);
    request->states = pd_arena_array(arena, 2 * count, sizeof *request->states);
    for (size_t i = 0; i < count; i++) {
        size_t before = request->n_states;
        for (Paddock__V1__BuildState state = STATE(DRAFT); state <= STATE(CANCELLED); state++)
            if (pd_text_equal(statuses[i], e2b_build_status(state)))
                request->states[request->n_states++] = state;
        if (request->n_states == before)
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "statuses: expected waiting, building, ready or error");
    }
    return 0;
}

int e2b_read_build_list(const pd_url_query *query, pd_arena *arena,
                        Paddock__V1__ListBuildsRequest *request, pd_error *err)
{
    static const char *const names[] = {"limit", "nextToken", "statuses", "tags", NULL};
    if (e2b_check_query(query, names, err) < 0 ||
        e2b_read_page(query, &request->page_size, &request->page_token, err) < 0)
        return -1;
    request->tags = e2b_read_words(query, "tags", arena, &request->n_tags);
    return read_statuses(query, arena, request, err);
}

int e2b_read_log_window(const pd_url_query *query, struct e2b_log_window *window, pd_error *err)
{
    static const char *const names[] = {"logsOffset", "limit", "level", NULL};
    static const char *const levels[] = {"debug", "info", "warn", "error", NULL};
    enum { INFO = 1 };
    *window = (struct e2b_log_window){.limit = MAX_LOG_ENTRIES};
    size_t level = INFO;
    if (e2b_check_query(query, names, err) < 0 ||
        e2b_read_number(query, "logsOffset", INT32_MAX, &window->offset, err) < 0 ||
        e2b_read_number(query, "limit", MAX_LOG_ENTRIES, &window->limit, err) < 0 ||
        e2b_read_word(query, "level", levels, &level, err) < 0)
        return -1;
    window->only_failure = level > INFO;
    return 0;
}

json_t *e2b_describe_draft(const Paddock__V1__Build *build)
{
    json_t *tags = json_array();
    for (size_t i = 0; i < build->n_tags; i++)
        json_array_append_new(tags, json_string(build->tags[i]));
    const char *name = build->template_;
    return json_pack("{ss ss sb s[s] s[s] so}", "templateID", name, "buildID", build->id, "public",
                     false, "names", name, "aliases", name, "tags", tags);
}

void e2b_describe_shape(const Paddock__V1__Shape *shape, json_t *object)
{
    json_object_set_new(object, "cpuCount", json_integer(shape ? shape->vcpus : 0));
    json_object_set_new(object, "memoryMB", json_integer(shape ? shape->memory_mib : 0));
    json_object_set_new(object, "diskSizeMB", json_integer(shape ? shape->disk_mib : 0));
    json_object_set_new(object, "envdVersion", json_string(E2B_ENVD_VERSION));
}

json_t *e2b_describe_build(const Paddock__V1__Build *build, const Paddock__V1__Template *template)
{
    json_t *tags = json_array();
    for (size_t i = 0; i < template->n_tags; i++)
        if (pd_text_equal(template->tags[i]->build_id, build->id))
            json_array_append_new(tags, json_string(template->tags[i]->name));
    const Google__Protobuf__Timestamp *end = build->end_time;
    json_t *object = json_pack("{ss ss so so so so*}", "buildID", build->id, "status",
                               e2b_build_status(build->state), "tags", tags, "createdAt",
                               e2b_describe_time(build->create_time), "updatedAt",
                               e2b_describe_time(end ? end : build->create_time), "finishedAt",
                               end ? e2b_describe_time(end) : NULL);
    e2b_describe_shape(build->shape, object);
    return object;
}

/* By this the SDKs find the line of the program that a failure is about. NULL if there is none. */
static json_t *describe_step(Paddock__V1__BuildPhase phase, uint32_t step)
{
    switch (phase) {
    case PADDOCK__V1__BUILD_PHASE__BUILD_PHASE_BASE:
        return json_string("base");
    case PADDOCK__V1__BUILD_PHASE__BUILD_PHASE_STEP:
        return json_sprintf("%u", step);
    case PADDOCK__V1__BUILD_PHASE__BUILD_PHASE_START:
        return json_string("finalize");
    default:
        return NULL;
    }
}

static json_t *describe_entry(const Paddock__V1__BuildLogEntry *entry)
{
    return json_pack("{so ss ss so*}", "timestamp", e2b_describe_time(entry->time), "level",
                     entry->failure ? "error" : "info", "message", entry->text, "step",
                     describe_step(entry->phase, entry->step));
}

static json_t *describe_failure_as_entry(const Paddock__V1__Build *build)
{
    Paddock__V1__BuildLogEntry entry = PADDOCK__V1__BUILD_LOG_ENTRY__INIT;
    entry.time = build->end_time;
    entry.phase = build->failure->phase;
    entry.step = build->failure->step;
    entry.text = build->failure->message;
    entry.failure = true;
    return describe_entry(&entry);
}

/* It becomes the exception's text, and many callers see no log. */
static json_t *describe_cause(const Paddock__V1__BuildFailure *failure)
{
    const char *command = pd_text_after(failure->command, "RUN ");
    /* E2B runs a step through envd, and so has envd's words for this. */
    if (command && pd_text_equal(failure->reason, PD_REASON_USER_NOT_FOUND)) {
        pd_error status = {PD_NOT_FOUND, PD_REASON_USER_NOT_FOUND};
        e2b_error_for_rpc(&status, failure->user);
        return json_sprintf("failed to run command '%s': command failed: unauthenticated: %s",
                            command, status.message);
    }
    if (!*failure->output)
        return json_string(failure->message);
    return json_sprintf("%s. Its last output:\n%s", failure->message, failure->output);
}

static json_t *describe_reason(const Paddock__V1__Build *build)
{
    const Paddock__V1__BuildFailure *failure = build->failure;
    return json_pack("{so so* s[o]}", "message", describe_cause(failure), "step",
                     describe_step(failure->phase, failure->step), "logEntries",
                     describe_failure_as_entry(build));
}

json_t *e2b_describe_status(const Paddock__V1__ReadBuildLogResponse *page,
                            const struct e2b_log_window *window)
{
    const Paddock__V1__Build *build = page->build;
    json_t *entries = json_array();
    for (size_t i = 0; !window->only_failure && i < PD_MIN(page->n_entries, window->limit); i++)
        json_array_append_new(entries, describe_entry(page->entries[i]));
    if (window->only_failure && build->failure && window->offset == 0 && window->limit > 0)
        json_array_append_new(entries, describe_failure_as_entry(build));
    json_t *lines = json_array();
    for (size_t i = 0; i < json_array_size(entries); i++)
        json_array_append(lines, json_object_get(json_array_get(entries, i), "message"));
    return json_pack("{ss ss ss so so so*}", "templateID", build->template_, "buildID", build->id,
                     "status", e2b_build_status(build->state), "logs", lines, "logEntries", entries,
                     "reason", build->failure ? describe_reason(build) : NULL);
}
