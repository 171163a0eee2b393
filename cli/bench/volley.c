#include "cli/bench/volley.h"

#include "cli/exec/session.h"
#include "cli/frame/interrupt.h"
#include "common/base/clock.h"
#include "common/message/message.h"
#include "common/stream/unary.h"
#include "paddock/v1/processes.methods.h"

static const pd_method *const methods[] = {
    [VOLLEY_CREATE] = &pd_method_create_sandbox,
    [VOLLEY_PAUSE] = &pd_method_pause_sandbox,
    [VOLLEY_RESUME] = &pd_method_resume_sandbox,
};

typedef struct battery {
    bench *b;
    volley *v;
    size_t under_way;
    pd_error failure;
} battery;

typedef struct shot {
    battery *owner;
    Paddock__V1__Sandbox **sandbox;
    ProtobufCMessage *request;
    pd_stream *command;
    bool succeeded;
} shot;

static void finish(shot *s, const pd_error *failure)
{
    s->owner->under_way--;
    if (!failure)
        return;
    s->owner->failure = *failure;
    s->owner->v->failed++;
}

static void watch_command(void *user)
{
    static const pd_error no_success = {PD_INTERNAL, "", FIRST_COMMAND " did not succeed"};
    shot *s = user;
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__StartProcessResponse *response;
    pd_stream_event event;
    while ((event = pd_stream_receive(s->command, pd_method_start_process.response, &arena,
                                      &response)) == PD_STREAM_MESSAGE)
        if (response->event &&
            response->event->kind_case == PADDOCK__V1__PROCESS_EVENT__KIND_EXITED)
            s->succeeded = response->event->exited->code == 0;
    if (event != PD_STREAM_CLOSED)
        return;
    const pd_error *status = pd_stream_status(s->command);
    finish(s, status->code != PD_OK ? status : s->succeeded ? NULL : &no_success);
    pd_stream_close(pd_take(s->command), NULL);
}

static void go_on(shot *s)
{
    if (!s->owner->v->then_command) {
        finish(s, NULL);
        return;
    }
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__StartProcessRequest request = PADDOCK__V1__START_PROCESS_REQUEST__INIT;
    request.sandbox_id = (*s->sandbox)->id;
    request.command = command_new(&arena, first_command);
    pd_assert(client_prepare(&request.base, &arena, NULL) == 0);
    s->command = client_begin(s->owner->b->api, &pd_method_start_process, &request.base);
    pd_stream_watch(s->command, watch_command, s);
}

static void on_answer(void *user, const void *response, const pd_error *err)
{
    static const pd_error no_sandbox = {PD_INTERNAL, "", "the API's answer describes no sandbox"};
    shot *s = user;
    bench *b = s->owner->b;
    const Paddock__V1__CreateSandboxResponse *created =
        s->owner->v->call == VOLLEY_CREATE ? response : NULL;
    if (err || (created && !created->sandbox)) {
        finish(s, err ? err : &no_sandbox);
        return;
    }
    if (created) {
        bench_note_create(b, created);
        *s->sandbox = pd_message_copy(b->arena, &created->sandbox->base);
        s->owner->v->pooled += created->pooled;
    }
    go_on(s);
}

static void fire(shot *s)
{
    const pd_method *method = methods[s->owner->v->call];
    s->owner->under_way++;
    if (method)
        pd_unary_start(client_stream(s->owner->b->api, method), s->request, method->response, 0,
                       on_answer, s);
    else
        go_on(s);
}

static int load(shot *s, pd_arena *arena, pd_error *err)
{
    const volley *v = s->owner->v;
    if (v->call == VOLLEY_NONE)
        return 0;
    void *request = s->request = pd_message_new(arena, methods[v->call]->request);
    sandbox_spec spec = bench_spec(s->owner->b, v->spec);
    if (v->call == VOLLEY_PAUSE)
        ((Paddock__V1__PauseSandboxRequest *)request)->sandbox_id = (*s->sandbox)->id;
    else if (v->call == VOLLEY_RESUME)
        ((Paddock__V1__ResumeSandboxRequest *)request)->sandbox_id = (*s->sandbox)->id;
    else if (describe_create(&spec, arena, request, err) < 0)
        return -1;
    return client_prepare(s->request, arena, err);
}

/* After an interrupt it waits for those under way, so that what they make can be removed. */
static void fire_all(battery *all, shot *shots, size_t count)
{
    size_t at_once = all->v->at_once ? all->v->at_once : count;
    for (size_t next = 0; all->under_way || (next < count && !cli_interrupt());) {
        if (next < count && all->under_way < at_once && !cli_interrupt())
            fire(&shots[next++]);
        else if (all->under_way)
            pd_loop_turn(all->b->api->loop);
    }
}

int volley_fire(bench *b, volley *v, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    battery all = {b, v};
    shot *shots = pd_arena_array(&arena, v->count, sizeof *shots);
    size_t count = 0;
    if (v->call == VOLLEY_CREATE)
        v->sandboxes = pd_arena_array(b->arena, v->count, sizeof(Paddock__V1__Sandbox *));
    for (size_t i = 0; i < v->count; i++) {
        if (v->call != VOLLEY_CREATE && !v->sandboxes[i])
            continue;
        shots[count] = (shot){&all, &v->sandboxes[i]};
        if (load(&shots[count++], &arena, err) < 0)
            return -1;
    }
    v->failed = v->pooled = 0;
    int64_t start_us = pd_monotonic_us();
    fire_all(&all, shots, count);
    v->microseconds = pd_monotonic_us() - start_us;
    return v->failed ? pd_fail_with(err, &all.failure) : cli_check_interrupt(err);
}
