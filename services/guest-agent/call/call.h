/* One call to the agent, from its first message to its status. */
#pragma once

#include "common/message/message.h"
#include "common/message/method.h"
#include "services/guest-agent/agent.h"
#include "services/guest-agent/guest/defaults.h"

struct call {
    struct agent *agent;
    const struct route *route;
    pd_stream *stream;
    bool internal;
    pd_arena arena;
    void *request;             /* the first message, in `arena` */
    struct defaults *defaults; /* as they were when it arrived */
    struct receipt *receipt;   /* while it holds an idempotency key that is not settled */
    pd_list link;              /* for call_park */
};

struct route {
    const pd_method *method;
    /* Takes the call, once its first message is there. */
    void (*serve)(struct call *call);
    /* Takes a call whose key is settled. Without it, the result is sent as the response. */
    void (*repeat)(struct call *call, const pd_buffer *result);
    /* For a request whose key is not its own field `idempotency_key`. */
    const char *(*key)(const void *request);
};

void call_accept(struct agent *agent, const struct route *route, pd_stream *stream, bool internal);

/* Records what a repeat of this call gets, if it has an idempotency key. A call that ends without
 * this leaves its key free for another try. */
void call_settle(struct call *call, const void *result, size_t length);

/* Each of these frees the call. A NULL status is success, and a NULL response an empty one. */
void call_finish(struct call *call, const pd_error *status);
void call_reply(struct call *call, const ProtobufCMessage *response);
void call_reply_bytes(struct call *call, pd_buffer *response);

/* Keeps the call in `list`, which it leaves if the caller goes away. */
void call_park(struct call *call, pd_list *list);
/* Takes the first call out of such a list, or returns NULL. */
struct call *call_unpark(pd_list *list);
