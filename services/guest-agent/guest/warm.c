/* Warm: the agent calls itself, so that the very code that serves a user has run before. */
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/message/time.h"
#include "paddock/internal/v1/guest.methods.h"
#include "paddock/v1/files.methods.h"
#include "paddock/v1/processes.methods.h"
#include "services/guest-agent/guest/service.h"
#include "services/guest-agent/monitor/outbox.h"

enum { COMMAND_TIMEOUT_MS = 30000, ENTROPY_SIZE = 32, MAX_WORDS = 6 };

struct warming {
    struct call *call;
    size_t next;
    pd_stream *step;
};

struct step {
    const pd_method *method;
    void (*fill)(void *request, struct call *call, const char *const *words);
    bool thorough;
    const char *words[MAX_WORDS];
};

/* Applies once more what already holds. */
static void fill_activate(void *request, struct call *call, const char *const *words)
{
    (void)words;
    ActivateRequest *activate = request;
    *activate = *call->agent->defaults->given;
    activate->reset_connections = false;
    activate->time = pd_timestamp_new(&call->arena, pd_wall_us());
    activate->entropy.len = ENTROPY_SIZE;
    activate->entropy.data = pd_arena_alloc(&call->arena, ENTROPY_SIZE);
    pd_random_bytes(activate->entropy.data, ENTROPY_SIZE);
    activate->hostname = pd_arena_alloc(&call->arena, HOST_NAME_MAX + 1);
    gethostname(activate->hostname, HOST_NAME_MAX + 1);
}

static void fill_command(void *request, struct call *call, const char *const *words)
{
    const WarmRequest *warm = call->request;
    StartProcessRequest *start = request;
    start->idempotency_key = pd_arena_alloc(&call->arena, PD_ID_SIZE);
    pd_random_id(start->idempotency_key);
    Command *command = pd_message_new(&call->arena, &paddock__v1__command__descriptor);
    start->command = command;
    command->user = warm->user;
    command->timeout = pd_duration_new(&call->arena, COMMAND_TIMEOUT_MS);
    pd_message_put(&command->base, "env", "LANG", "C.UTF-8", &call->arena);
    command->argv = pd_arena_array(&call->arena, MAX_WORDS, sizeof *command->argv);
    for (; words[command->n_argv]; command->n_argv++)
        command->argv[command->n_argv] = pd_bytes_of(words[command->n_argv]);
}

static void fill_read(void *request, struct call *call, const char *const *words)
{
    (void)call;
    ((ReadFileRequest *)request)->path = pd_bytes_of(words[0]);
}

#define COMMAND &pd_method_start_process, fill_command

/* A step may fail, as where an image lacks the program. What matters most comes last. */
static const struct step steps[] = {
    {COMMAND, true, {"python3", "-B", "-c", "import json, os, re, subprocess"}},
    {COMMAND, true, {"git", "--version"}},
    {COMMAND, true, {"sh", "-c", "ls -l / | grep . | head -n 1 | cat; env; id; uname; sleep 0"}},
    {&pd_method_read_file, fill_read, false, {"/etc/passwd"}},
    {COMMAND, false, {"sh", "-c", "true"}},
    {COMMAND, false, {"/bin/bash", "-l", "-c", "echo warm; /bin/true"}},
    {COMMAND, false, {"echo", "warm"}},
    {&pd_method_activate, fill_activate},
    {COMMAND, false, {"true"}},
};

static void finish(struct call *call, bool thorough)
{
    if (thorough) {
        serve_flush(call);
        return;
    }
    outbox_read_ahead(call->agent->outbox);
    call_reply(call, NULL);
}

static void await_step(void *user);

static void start_next_step(struct warming *warming)
{
    struct call *call = warming->call;
    bool thorough = ((const WarmRequest *)call->request)->thorough;
    while (warming->next < PD_COUNT(steps) && steps[warming->next].thorough && !thorough)
        warming->next++;
    if (warming->next == PD_COUNT(steps)) {
        free(warming);
        finish(call, thorough);
        return;
    }

    const struct step *step = &steps[warming->next++];
    void *request = pd_message_new(&call->arena, step->method->request);
    step->fill(request, call, step->words);
    pd_stream *callee;
    pd_stream_pair(call->agent->loop, &warming->step, &callee);
    pd_stream_send(warming->step, request);
    pd_stream_end(warming->step);
    pd_stream_watch(warming->step, await_step, warming);
    agent_serve(call->agent, step->method->path, callee, true);
}

static void await_step(void *user)
{
    struct warming *warming = user;
    pd_autobuffer pd_buffer ignored = {0};
    pd_stream_event event;
    do
        event = pd_stream_receive_bytes(warming->step, &ignored);
    while (event == PD_STREAM_MESSAGE);
    if (event != PD_STREAM_CLOSED)
        return;
    pd_stream_close(warming->step, NULL);
    start_next_step(warming);
}

void serve_warm(struct call *call)
{
    struct warming *warming = pd_new(struct warming);
    warming->call = call;
    start_next_step(warming);
}
