/* ReadBuildLog. A reader polls Postgres, so any replica can serve it, and holds a thread only for
 * each query. */
#include <stdlib.h>

#include "services/template-builder/api/call.h"
#include "services/template-builder/tables/log.h"
#include "services/template-builder/work/crew.h"

#define POLL_INTERVAL_MS 150
enum { READERS_OF_TENANT = 256 };

struct reader {
    struct api *api;
    pd_stream *stream;
    pd_timer *timer;
    pd_arena arena;
    const char *tenant_id;
    Paddock__V1__ReadBuildLogRequest *request; /* its offset moves on */
    bool is_resting;

    /* A thread has these while `is_fetching`. */
    bool is_fetching;
    pd_arena page_arena;
    Paddock__V1__ReadBuildLogResponse page;
    pd_error failure;
};

static void finish(struct reader *reader, const pd_error *status)
{
    pd_stream_close(reader->stream, status);
    streams_remove(&reader->api->followers, reader->tenant_id);
    pd_timer_free(reader->timer);
    pd_arena_done(&reader->page_arena);
    pd_arena_done(&reader->arena);
    free(reader);
}

static void fetch(void *user)
{
    struct reader *reader = user;
    const struct scope scope = {reader->api->builder->db, reader->tenant_id, &reader->page_arena};
    paddock__v1__read_build_log_response__init(&reader->page);
    log_read(&scope, reader->request, &reader->page, &reader->failure);
}

static void advance(void *user);

static void deliver(void *user)
{
    struct reader *reader = user;
    reader->is_fetching = false;
    if (reader->failure.code != PD_OK) {
        finish(reader, &reader->failure);
        return;
    }
    if (reader->page.n_entries > 0 || reader->page.build)
        pd_stream_send(reader->stream, &reader->page.base);
    if (reader->page.build) {
        finish(reader, NULL);
        return;
    }
    reader->request->offset = reader->page.next_offset;
    reader->is_resting = reader->page.n_entries == 0;
    pd_arena_done(&reader->page_arena);
    if (reader->is_resting)
        pd_timer_start(reader->timer, POLL_INTERVAL_MS);
    advance(reader);
}

static void advance(void *user)
{
    static const pd_error no_request = {PD_INVALID_ARGUMENT, "", "the call had no request"};
    struct reader *reader = user;
    if (reader->is_fetching)
        return;
    pd_stream_event event = PD_STREAM_MESSAGE;
    if (!reader->request)
        event = pd_stream_receive(reader->stream, pd_method_read_build_log.request, &reader->arena,
                                  &reader->request);
    if (pd_stream_status(reader->stream)) {
        pd_error status = *pd_stream_status(reader->stream);
        finish(reader, &status);
    } else if (event == PD_STREAM_END) {
        finish(reader, &no_request);
    } else if (reader->request && !reader->is_resting && pd_stream_writable(reader->stream)) {
        reader->is_fetching = true;
        crew_submit(reader->api->builder->crew, LANE_LOGS, reader->tenant_id, fetch, deliver,
                    reader);
    }
}

static void wake_up(void *user)
{
    ((struct reader *)user)->is_resting = false;
    advance(user);
}

static void read_build_log(pd_rpc_context *context, pd_stream *stream)
{
    struct api *api = context->user;
    pd_caller caller;
    pd_error err;
    if (pd_caller_of(context, &caller, &err) < 0 ||
        streams_add(&api->followers, caller.tenant_id, READERS_OF_TENANT, "readers of logs", &err) <
            0) {
        pd_stream_close(stream, &err);
        return;
    }
    struct reader *reader = pd_new(struct reader);
    *reader = (struct reader){api, stream, pd_timer_new(pd_stream_loop(stream), wake_up, reader)};
    reader->tenant_id = pd_arena_strdup(&reader->arena, caller.tenant_id);
    pd_stream_watch(stream, advance, reader);
}

void logs_route(pd_template_service_handlers *handlers)
{
    handlers->read_build_log = read_build_log;
}
