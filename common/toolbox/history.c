/* The tools for snapshots, forks and rollbacks. */
#include "common/toolbox/sandboxes.h"
#include "paddock/v1/sandboxes.methods.h"
#include "paddock/v1/snapshots.methods.h"

enum { PAGE_SIZE = 50, MAX_CHILDREN = 100 };

static json_t *show_snapshot(const Paddock__V1__Snapshot *snapshot)
{
    json_t *shown = json_pack("{s:s}", "snapshot", snapshot ? snapshot->id : "");
    json_object_update_new(shown, show_message(snapshot, "name kind create_time"));
    return shown;
}

/* NULL without the argument. */
static Paddock__V1__Point *point_of(const job *work)
{
    Paddock__V1__Point *point = pd_message_new(work->arena, &paddock__v1__point__descriptor);
    point->by_case = PADDOCK__V1__POINT__BY_SNAPSHOT;
    point->snapshot = job_text(work, "snapshot");
    return *point->snapshot ? point : NULL;
}

static json_t *describe_snapshot(job *work, const void *response)
{
    (void)work;
    return show_snapshot(((const Paddock__V1__CreateSnapshotResponse *)response)->snapshot);
}

static int create_snapshot(job *work, pd_error *err)
{
    (void)err;
    Paddock__V1__CreateSnapshotRequest *request = job_new_request(work, &pd_method_create_snapshot);
    request->name = job_text(work, "name");
    return job_ask(work, &pd_method_create_snapshot, request, describe_snapshot);
}

static const parameter create_parameters[] = {
    SANDBOX_ID_PARAMETER,
    {"name", PARAMETER_TEXT, "A new name for it, of lower-case letters, digits, - and _."},
    {0},
};

const tool create_snapshot_tool = {
    "create_snapshot",
    "Saves a sandbox's files, memory and processes, to roll back to or to fork from. It runs on.",
    TOOL_ADDS, create_parameters, create_snapshot};

static json_t *describe_page(job *work, const void *response)
{
    (void)work;
    const Paddock__V1__ListSnapshotsResponse *page = response;
    json_t *shown = show_message(page, "next_page_token"), *list = json_array();
    for (size_t i = 0; i < page->n_snapshots; i++)
        json_array_append_new(list, show_snapshot(page->snapshots[i]));
    json_object_set_new(shown, "snapshots", list);
    return shown;
}

static int list_snapshots(job *work, pd_error *err)
{
    (void)err;
    Paddock__V1__ListSnapshotsRequest *request = job_new_request(work, &pd_method_list_snapshots);
    request->page_size = PAGE_SIZE;
    request->page_token = job_text(work, "page_token");
    return job_ask(work, &pd_method_list_snapshots, request, describe_page);
}

static const parameter list_parameters[] = {SANDBOX_ID_PARAMETER, PAGE_TOKEN_PARAMETER, {0}};

const tool list_snapshots_tool = {
    "list_snapshots",
    "Lists a sandbox's snapshots, newest first, with those that it takes by itself as it works.",
    TOOL_READS, list_parameters, list_snapshots};

static json_t *describe_children(job *work, const void *response)
{
    (void)work;
    const Paddock__V1__ForkSandboxResponse *fork = response;
    json_t *list = json_array();
    for (size_t i = 0; i < fork->n_children; i++)
        json_array_append_new(list, show_sandbox(fork->children[i]->sandbox));
    return json_pack("{s:o, s:s}", "sandboxes", list, "snapshot", fork->snapshot_id);
}

static int fork_sandbox(job *work, pd_error *err)
{
    (void)err;
    Paddock__V1__ForkSandboxRequest *request = job_new_request(work, &pd_method_fork_sandbox);
    request->count = (uint32_t)job_number(work, "count", 1);
    request->point = point_of(work);
    request->timeout = timeout_of(work);
    return job_ask(work, &pd_method_fork_sandbox, request, describe_children);
}

static const parameter fork_parameters[] = {
    SANDBOX_ID_PARAMETER,
    {"count", PARAMETER_NUMBER, "How many copies. Default: 1.", .min = 1, .max = MAX_CHILDREN},
    {"snapshot", PARAMETER_TEXT, "One of its snapshots to start from. Default: its present state."},
    TIMEOUT_PARAMETER,
    {0},
};

const tool fork_sandbox_tool = {
    "fork_sandbox",
    "Makes live copies of a sandbox, with its files and running processes. They share its budget.",
    TOOL_ADDS, fork_parameters, fork_sandbox};

static json_t *describe_rollback(job *work, const void *response)
{
    const Paddock__V1__RollbackSandboxResponse *done = response;
    return json_pack("{s:s, s:s, s:s, s:o}", "sandbox_id", job_text(work, "sandbox_id"), "snapshot",
                     done->snapshot_id, "undo_snapshot", done->undo_snapshot_id, "not_undone",
                     show_message(done->effects, "effects omitted_count writable_volumes gap"));
}

static int rollback_sandbox(job *work, pd_error *err)
{
    (void)err;
    Paddock__V1__RollbackSandboxRequest *request =
        job_new_request(work, &pd_method_rollback_sandbox);
    request->point = point_of(work);
    return job_ask(work, &pd_method_rollback_sandbox, request, describe_rollback);
}

static const parameter rollback_parameters[] = {
    SANDBOX_ID_PARAMETER,
    {"snapshot", PARAMETER_TEXT, "The id or name of one of its snapshots.", true},
    {0},
};

const tool rollback_sandbox_tool = {
    "rollback_sandbox",
    "Takes a sandbox back to a snapshot. Rolling back to undo_snapshot undoes that. not_undone "
    "lists "
    "what it has done outside since the snapshot, which stays done: do not repeat those unawares.",
    TOOL_DESTROYS, rollback_parameters, rollback_sandbox};
