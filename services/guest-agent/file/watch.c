/* WatchFiles, and the watchers that are polled. */
#include <stdlib.h>

#include "common/base/random.h"
#include "common/base/reason.h"
#include "services/guest-agent/file/monitor.h"
#include "services/guest-agent/file/service.h"
#include "services/guest-agent/file/task.h"

enum { MAX_WATCHERS = 128 };

/* A watcher collects all the time, so that new directories are watched before the next poll. */
struct watcher {
    struct agent *agent;
    char id[PD_ID_SIZE];
    struct monitor *monitor;
    pd_watch *watch;
    bool collecting;
    bool ended;
    bool deleted;
};

static struct monitor *open_monitor(struct task *task, const Paddock__V1__Watch *watch,
                                    pd_error *err)
{
    if (!watch) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "the request has no watch");
        return NULL;
    }
    const char *path = task_locate(task, watch->user, watch->path, err);
    return path ? monitor_new(path, watch->recursive, watch->describe_files, err) : NULL;
}

static void release_monitor(void *state)
{
    monitor_unref(state);
}

static int send_events(struct task *task, pd_error *err)
{
    pd_autobuffer pd_buffer events = {0};
    if (monitor_collect(task->state, &events, err) < 0)
        return -1;
    if (events.length == 0)
        return TASK_AWAIT_READABLE;
    task_send_bytes(task, &events);
    return TASK_AGAIN;
}

static int watch_files(struct task *task, pd_error *err)
{
    const WatchFilesRequest *request = task->request;
    task->state = open_monitor(task, request->watch, err);
    if (!task->state)
        return -1;
    task->release = release_monitor;
    task->fd = monitor_fd(task->state);
    task->step = send_events;
    task_send_bytes(task, &(pd_buffer){0});
    return TASK_AWAIT_READABLE;
}

void serve_watch_files(struct call *call)
{
    task_start(call, watch_files);
}

static void watcher_free(struct watcher *watcher)
{
    pd_watch_free(watcher->watch);
    /* Closing an inotify descriptor waits for the kernel. */
    pd_pool_submit(watcher->agent->file_pool, release_monitor, NULL, watcher->monitor);
    free(watcher);
}

static void collect(void *user)
{
    struct watcher *watcher = user;
    watcher->ended = monitor_collect(watcher->monitor, NULL, NULL) < 0;
}

static void after_collect(void *user)
{
    struct watcher *watcher = user;
    watcher->collecting = false;
    if (watcher->deleted)
        watcher_free(watcher);
    else
        pd_watch_want(watcher->watch, !watcher->ended, false);
}

static void on_changes(void *user)
{
    struct watcher *watcher = user;
    pd_watch_want(watcher->watch, false, false);
    watcher->collecting = true;
    pd_pool_submit(watcher->agent->file_pool, collect, after_collect, watcher);
}

static int register_watcher(struct task *task, pd_error *err)
{
    struct agent *agent = task->call->agent;
    struct watcher *watcher = pd_new(struct watcher);
    *watcher = (struct watcher){.agent = agent, .monitor = task->state};
    if (agent->watchers.count < MAX_WATCHERS)
        watcher->watch =
            pd_watch_new(agent->loop, monitor_fd(watcher->monitor), on_changes, watcher, err);
    else
        pd_error_set(err, PD_RESOURCE_EXHAUSTED, "",
                     "the sandbox already has %d watchers; delete some first", MAX_WATCHERS);
    if (!watcher->watch) {
        watcher_free(watcher);
        return -1;
    }
    pd_watch_want(watcher->watch, true, false);
    pd_random_id(watcher->id);
    pd_map_put(&agent->watchers, watcher->id, watcher);
    CreateWatcherResponse response = PADDOCK__V1__CREATE_WATCHER_RESPONSE__INIT;
    response.watcher_id = watcher->id;
    task_send(task, &response.base);
    return TASK_DONE;
}

static int create_watcher(struct task *task, pd_error *err)
{
    const CreateWatcherRequest *request = task->request;
    task->state = open_monitor(task, request->watch, err);
    task->conclude = register_watcher;
    return task->state ? TASK_DONE : -1;
}

void serve_create_watcher(struct call *call)
{
    task_start(call, create_watcher);
}

/* Finishes the call if there is no such watcher. */
static struct watcher *find_watcher(struct call *call, const char *id)
{
    struct watcher *watcher = pd_map_get(&call->agent->watchers, id);
    if (!watcher) {
        pd_error err;
        pd_error_set(&err, PD_NOT_FOUND, PD_REASON_WATCHER_NOT_FOUND, "watcher '%s' not found", id);
        call_finish(call, &err);
    }
    return watcher;
}

/* PollWatcherResponse is the same on the wire as WatchFilesResponse. */
static int poll_watcher(struct task *task, pd_error *err)
{
    pd_autobuffer pd_buffer events = {0};
    if (monitor_collect(task->state, &events, err) < 0)
        return -1;
    task_send_bytes(task, &events);
    return TASK_DONE;
}

void serve_poll_watcher(struct call *call)
{
    const PollWatcherRequest *request = call->request;
    struct watcher *watcher = find_watcher(call, request->watcher_id);
    if (!watcher)
        return;
    struct task *task = task_start(call, poll_watcher);
    task->state = monitor_ref(watcher->monitor);
    task->release = release_monitor;
}

void serve_delete_watcher(struct call *call)
{
    const DeleteWatcherRequest *request = call->request;
    struct watcher *watcher = find_watcher(call, request->watcher_id);
    if (!watcher)
        return;
    pd_map_remove(&call->agent->watchers, watcher->id);
    watcher->deleted = true;
    if (!watcher->collecting)
        watcher_free(watcher);
    call_reply(call, NULL);
}
