#include "services/egress-gateway/base/uplink.h"

#include <stdlib.h>

enum { ANSWER_TIMEOUT_MS = 5000 };

struct uplink {
    pd_loop *loop;
    uplink_sender *send;
    void *user;
    uint64_t last_id;
    int *socket;   /* of the answer that is being delivered, or NULL */
    pd_list calls; /* oldest first, which is about the order of the answers */
};

struct uplink_call {
    pd_list link;
    uint64_t id;
    pd_timer *deadline;
    uplink_answered *answered;
    void *user;
};

uplink *uplink_new(pd_loop *loop, uplink_sender *send, void *user)
{
    uplink *gateway = pd_new(uplink);
    *gateway = (uplink){.loop = loop, .send = send, .user = user};
    pd_list_init(&gateway->calls);
    return gateway;
}

void uplink_free(uplink *gateway)
{
    pd_assert(!gateway || pd_list_empty(&gateway->calls));
    free(gateway);
}

void uplink_tell(uplink *gateway, const Paddock__Internal__V1__ProxyToGateway *message)
{
    gateway->send(gateway->user, message);
}

void uplink_cancel(uplink_call *call)
{
    if (!call)
        return;
    pd_list_remove(&call->link);
    pd_timer_free(call->deadline);
    free(call);
}

static void finish(uplink_call *call, const Paddock__Internal__V1__GatewayToProxy *answer,
                   const pd_error *failure)
{
    uplink_answered *answered = call->answered;
    void *user = call->user;
    uplink_cancel(call);
    answered(user, answer, failure);
}

static void time_out(void *user)
{
    pd_error failure;
    pd_error_set(&failure, PD_DEADLINE_EXCEEDED, "", "the egress-gateway gave no answer in time");
    finish(user, NULL, &failure);
}

uplink_call *uplink_ask(uplink *gateway, Paddock__Internal__V1__ProxyToGateway *question,
                        uplink_answered *answered, void *user)
{
    uplink_call *call = pd_new(uplink_call);
    *call = (uplink_call){.id = ++gateway->last_id, .answered = answered, .user = user};
    call->deadline = pd_timer_new(gateway->loop, time_out, call);
    pd_timer_start(call->deadline, ANSWER_TIMEOUT_MS);
    pd_list_append(&gateway->calls, &call->link);
    question->id = call->id;
    uplink_tell(gateway, question);
    return call;
}

static uplink_call *find_call(uplink *gateway, uint64_t id)
{
    PD_LIST_EACH (node, &gateway->calls) {
        uplink_call *call = PD_CONTAINER(node, uplink_call, link);
        if (call->id == id)
            return call;
    }
    return NULL;
}

void uplink_deliver(uplink *gateway, const Paddock__Internal__V1__GatewayToProxy *answer)
{
    uplink_call *call = find_call(gateway, answer->id);
    if (!call)
        return;
    if (answer->kind_case != PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__KIND_FAILURE) {
        finish(call, answer, NULL);
        return;
    }
    pd_error failure;
    pd_error_set(&failure, pd_code_from_number(answer->failure->code), answer->failure->reason,
                 "%s", answer->failure->message);
    finish(call, NULL, &failure);
}

void uplink_deliver_with(uplink *gateway, const Paddock__Internal__V1__GatewayToProxy *answer,
                         int *socket)
{
    gateway->socket = socket;
    uplink_deliver(gateway, answer);
    gateway->socket = NULL;
}

int uplink_take_socket(uplink *gateway)
{
    return gateway->socket ? pd_take_fd(gateway->socket) : -1;
}
