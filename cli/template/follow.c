#include "cli/template/follow.h"

#include <string.h>

#include "cli/frame/interrupt.h"
#include "common/base/clock.h"
#include "common/message/message.h"

typedef Paddock__V1__Build Build;

PD_DEFINE_CLEANUP(pd_watch, cli_unwatch_signals)

void format_log_entry(pd_buffer *out, const Paddock__V1__BuildLogEntry *entry)
{
    pd_buffer_append_text(out, entry->output ? "    " : "");
    size_t start = out->length;
    for (const char *at = entry->text; *at; at++) {
        const char *end =
            at[0] == '\033' && at[1] == '[' ? at + 2 + strspn(at + 2, "0123456789;?") : "";
        if (*end >= '@' && *end <= '~')
            at = end;
        else if (*at == '\r')
            pd_buffer_truncate(out, at[strspn(at, "\r")] ? start : out->length);
        else if (*at == '\t')
            pd_buffer_append_text(out, "    ");
        else
            pd_buffer_append(out, at, 1);
    }
}

/* Moves the request's offset along. `*build` is set by the last message. */
static int read_once(client *api, Paddock__V1__ReadBuildLogRequest *request, log_printer *print,
                     pd_arena *arena, Build **build, pd_error *err)
{
    pd_auto(pd_stream) pd_stream *stream =
        client_begin(api, &pd_method_read_build_log, &request->base);
    while (!*build) {
        pd_autoarena pd_arena scratch = {0};
        Paddock__V1__ReadBuildLogResponse *response = NULL;
        if (client_receive(stream, &pd_method_read_build_log, &scratch, &response, err) < 0)
            return -1;
        if (!response)
            return pd_fail(err, PD_INTERNAL, "the log ended without its build");
        for (size_t i = 0; i < response->n_entries; i++)
            print(response->entries[i]);
        fflush(stdout);
        request->offset = PD_MAX(request->offset, response->next_offset);
        *build = response->build ? pd_message_copy(arena, &response->build->base) : NULL;
    }
    return 0;
}

Build *read_build_log(client *api, const char *id, bool follow, log_printer *print, pd_arena *arena,
                      pd_error *err)
{
    Paddock__V1__ReadBuildLogRequest request = PADDOCK__V1__READ_BUILD_LOG_REQUEST__INIT;
    request.build_id = (char *)id;
    request.follow = follow;
    if (client_prepare(&request.base, arena, err) < 0)
        return NULL;
    Build *build = NULL;
    for (backoff state = {0};; pd_sleep_ms(state.pause_ms)) {
        int64_t began_ms = pd_monotonic_ms();
        if (read_once(api, &request, print, arena, &build, err) == 0)
            return build;
        /* A stream that lasted was not part of the outage before it. */
        if (pd_monotonic_ms() - began_ms > api->retry_ms)
            state = (backoff){0};
        if (!client_should_retry(api, &state, err, pd_monotonic_ms()))
            return NULL;
    }
}

void print_build_progress(const Paddock__V1__BuildLogEntry *entry)
{
    pd_autobuffer pd_buffer line = {0};
    format_log_entry(&line, entry);
    cli_progress("%s", pd_buffer_text(&line));
}

static void drain_signals(void *user)
{
    (void)user;
    while (cli_next_signal())
        continue;
}

static void cancel(client *api, const char *id, pd_arena *arena, pd_error *err)
{
    Paddock__V1__CancelBuildRequest request = PADDOCK__V1__CANCEL_BUILD_REQUEST__INIT;
    request.build_id = (char *)id;
    if (client_call(api, &pd_method_cancel_build, &request.base, arena, NULL, err) == 0)
        pd_error_set(err, PD_CANCELLED, "", "the build %s was cancelled", id);
}

Build *follow_build(client *api, const char *id, log_printer *print, pd_arena *arena, pd_error *err)
{
    pd_auto(pd_watch) pd_watch *signals = cli_watch_signals(api->loop, drain_signals, NULL, err);
    return signals ? read_build_log(api, id, true, print, arena, err) : NULL;
}

int check_build(const Build *build, pd_error *err)
{
    if (build->state == PADDOCK__V1__BUILD_STATE__BUILD_STATE_SUCCEEDED)
        return 0;
    return pd_fail_reason(err, PD_FAILED_PRECONDITION, build->failure ? build->failure->reason : "",
                          "%s",
                          build->failure ? build->failure->message : "the build did not succeed");
}

Build *await_build(const cli_call *call, client *api, const Build *started, pd_error *err)
{
    Build *build = follow_build(api, started->id, print_build_progress, call->arena, err);
    if (!build && cli_interrupt())
        cancel(api, started->id, call->arena, err);
    else if (!build)
        pd_error_prefix(err, "lost sight of the build %s, which goes on", started->id);
    if (!build)
        return NULL;
    if (call->json)
        cli_print_json(stdout, json_pack("{s:o}", "build", message_json(&build->base)));
    return check_build(build, err) < 0 ? NULL : build;
}
