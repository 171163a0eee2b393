#include "tests/unit/credentials/stage.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/json/json.h"
#include "common/message/time.h"
#include "services/egress-gateway/credentials/fields.h"
#include "tests/unit/quotes.h"

struct question {
    pd_list link;
    stage *self;
    pd_timer *timer;
    Paddock__Internal__V1__GatewayToProxy *answer;
};

static void *decode(stage *self, const ProtobufCMessageDescriptor *descriptor, const char *json)
{
    return quoted_message(descriptor, json, &self->arena);
}

static void drop_question(struct question *asked)
{
    pd_list_remove(&asked->link);
    pd_timer_free(asked->timer);
}

static void deliver(void *user)
{
    struct question *asked = user;
    drop_question(asked);
    uplink_deliver(asked->self->gateway, asked->answer);
}

static void take_question(void *user, const Paddock__Internal__V1__ProxyToGateway *message)
{
    stage *self = user;
    bool for_permit =
        message->kind_case == PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_TAKE_PERMIT;
    (*(for_permit ? &self->permit_count : &self->lease_count))++;
    char *json =
        self->broker_is_down
            ? pd_arena_strdup(&self->arena, "{'failure': {'code': 14, 'message': 'it is down'}}")
        : for_permit ? pd_arena_format(&self->arena, "{'permit': {'retryAfterMilliseconds': %u}}",
                                       self->retry_after_ms)
                     : pd_arena_strdup(&self->arena, "{'secrets': {}}");
    struct question *asked = pd_arena_new(&self->arena, struct question);
    *asked =
        (struct question){.self = self, .timer = pd_timer_new(self->owner.loop, deliver, asked)};
    asked->answer = decode(self, &paddock__internal__v1__gateway_to_proxy__descriptor, json);
    asked->answer->id = message->id;
    if (!self->broker_is_down && !for_permit)
        asked->answer->secrets = self->secrets;
    pd_list_append(&self->questions, &asked->link);
    pd_timer_start(asked->timer, self->answer_delay_ms);
}

int stage_setup(void **state)
{
    stage *self = *state = pd_new(stage);
    pd_list_init(&self->questions);
    pd_list_init(&self->trips);
    self->owner = (sandbox){pd_loop_new(), "sandbox"};
    self->gateway = uplink_new(self->owner.loop, take_question, self);
    self->owner.secrets = keyring_new(&self->owner, self->gateway);
    stage_secrets(self, "");
    return 0;
}

int stage_teardown(void **state)
{
    pd_autofree stage *self = *state;
    while (!pd_list_empty(&self->trips))
        trip_end(PD_CONTAINER(self->trips.next, trip, link));
    while (!pd_list_empty(&self->questions))
        drop_question(PD_CONTAINER(self->questions.next, struct question, link));
    keyring_free(self->owner.secrets);
    uplink_free(self->gateway);
    pd_policy_free((pd_policy *)self->owner.policy);
    pd_loop_free(self->owner.loop);
    pd_arena_done(&self->arena);
    return 0;
}

void stage_policy(stage *self, const char *json)
{
    Paddock__V1__EffectivePolicy *effective =
        decode(self, &paddock__v1__effective_policy__descriptor,
               pd_arena_format(&self->arena, "{'policy': %s}", json));
    pd_error err;
    assert_ok(pd_policy_normalize(effective->policy, false, &self->arena, &err), &err);
    pd_policy_free((pd_policy *)self->owner.policy);
    self->owner.policy = pd_policy_compile(effective, NULL, 0, &err);
    assert_non_null(self->owner.policy);
    keyring_review(self->owner.secrets);
}

void stage_secrets(stage *self, const char *json)
{
    static int64_t updates;
    self->secrets = decode(self, &paddock__internal__v1__lease_secrets_response__descriptor,
                           pd_arena_format(&self->arena, "{'secrets': [%s]}", json));
    for (size_t i = 0; i < self->secrets->n_secrets; i++)
        self->secrets->secrets[i]->secret->update_time = pd_timestamp_new(&self->arena, ++updates);
}

void stage_wait(stage *self, int64_t milliseconds)
{
    pass_time(self->owner.loop, milliseconds);
}

pd_http_header *parse_headers(const char *lines, pd_arena *arena)
{
    pd_http_header *headers = pd_arena_array(arena, strlen(lines) / 2 + 1, sizeof *headers);
    char *rest = pd_arena_strdup(arena, lines);
    size_t count = 0;
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        const char *name = strsep(&line, ":");
        headers[count++] = (pd_http_header){name, line + 1};
    }
    return headers;
}

trip *trip_new(stage *self, const char *method, const char *url, const char *headers)
{
    pd_arena *arena = &self->arena;
    const char *start = strstr(url, "//") + 2;
    const char *host = pd_arena_copy(arena, start, strcspn(start, "/"));
    char *query = pd_arena_strdup(arena, start + strlen(host));
    const char *path = strsep(&query, "?");
    trip *next = pd_arena_new(arena, trip);
    next->request = (outgoing){host,
                               host,
                               pd_text_after(url, "https"),
                               method,
                               path,
                               query ? query : "",
                               parse_headers(headers, arena),
                               -1,
                               NULL,
                               arena};
    pd_list_append(&self->trips, &next->link);
    return next;
}

void trip_give_body(stage *self, trip *next, int64_t content_length)
{
    pd_stream_pair(self->owner.loop, &next->guest, &next->first_body);
    next->request.body = next->first_body;
    next->request.content_length = content_length;
}

static void loan_has_changed(void *user, const pd_error *refusal)
{
    trip *made = user;
    assert_int_equal(made->refusal.code, PD_OK);
    if (refusal)
        made->refusal = *refusal;
    else
        made->ready = true;
}

trip *trip_start(stage *self, trip *next)
{
    next->borrowed = loan_start(&self->owner, &next->request, loan_has_changed, next);
    assert_false(next->ready || next->refusal.code);
    stage_wait(self, 0);
    return next;
}

void trip_end(trip *over)
{
    if (over->request.body != over->first_body)
        pd_stream_cancel(over->request.body);
    pd_stream_cancel(over->first_body);
    pd_stream_cancel(over->guest);
    loan_free(over->borrowed);
    pd_list_remove(&over->link);
}

trip *get(stage *self, const char *url, const char *headers)
{
    return trip_start(self, trip_new(self, "GET", url, headers));
}

const char *sent_header(const trip *made, const char *name)
{
    if (!made->ready)
        fail_msg("the request is not ready: %s", made->refusal.message);
    const char *value = pd_http_find(made->request.headers, name);
    return value ? value : "";
}
