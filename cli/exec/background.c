#include "cli/exec/background.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/message/message.h"
#include "common/stream/unary.h"

typedef struct call {
    pd_list link;
    client *api;
    const pd_method *method;
    pd_arena arena;
    ProtobufCMessage *request;
    pd_unary *attempt;
    pd_timer *retry;
    backoff backoff;
    background_callback *done;
    void *user;
} call;

static void call_free(call *c)
{
    pd_list_remove(&c->link);
    pd_unary_cancel(c->attempt);
    pd_timer_free(c->retry);
    pd_arena_done(&c->arena);
    free(c);
}

static void on_answer(void *user, const void *response, const pd_error *err)
{
    (void)response;
    call *c = user;
    c->attempt = NULL;
    if (err && client_should_retry(c->api, &c->backoff, err, pd_monotonic_ms())) {
        pd_timer_start(c->retry, c->backoff.pause_ms);
        return;
    }
    background_callback *done = c->done;
    void *done_user = c->user;
    call_free(c);
    if (done)
        done(done_user, err);
}

static void attempt(void *user)
{
    call *c = user;
    c->attempt = pd_unary_start(client_stream(c->api, c->method), c->request, c->method->response,
                                0, on_answer, c);
}

void background_init(background *set, client *api)
{
    set->api = api;
    pd_list_init(&set->calls);
}

void background_call(background *set, const pd_method *method, const ProtobufCMessage *request,
                     background_callback *done, void *user)
{
    call *c = pd_new(call);
    *c = (call){.api = set->api, .method = method, .done = done, .user = user};
    c->request = pd_message_copy(&c->arena, request);
    pd_assert(client_prepare(c->request, &c->arena, NULL) == 0);
    c->retry = pd_timer_new(set->api->loop, attempt, c);
    pd_list_append(&set->calls, &c->link);
    attempt(c);
}

void background_done(background *set)
{
    PD_LIST_EACH (node, &set->calls)
        call_free(PD_CONTAINER(node, call, link));
}
