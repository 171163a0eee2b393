/* A proxy's questions to the gateway, which holds the certificates and grants. */
#pragma once

#include "common/local/link.h"
#include "paddock/internal/v1/proxy.pb-c.h"

typedef struct uplink uplink;
typedef struct uplink_call uplink_call;

/* Exactly one of `answer` and `failure` is set. Both last until it returns, and the call is over.
 */
typedef void uplink_answered(void *user, const Paddock__Internal__V1__GatewayToProxy *answer,
                             const pd_error *failure);

/* Sets the question's id. `answered` runs later, within 5 seconds. */
uplink_call *uplink_ask(uplink *gateway, Paddock__Internal__V1__ProxyToGateway *question,
                        uplink_answered *answered, void *user);
/* Accepts NULL. */
void uplink_cancel(uplink_call *call);

/* While `answered` runs: the socket that came with the answer, which the caller takes; or -1. */
int uplink_take_socket(uplink *gateway);

/* Sends a message that gets no answer. */
void uplink_tell(uplink *gateway, const Paddock__Internal__V1__ProxyToGateway *message);

/* For the owner of the link. `send` must not deliver an answer before it returns. */
typedef void uplink_sender(void *user, const Paddock__Internal__V1__ProxyToGateway *message);

uplink *uplink_new(pd_loop *loop, uplink_sender *send, void *user);
/* After every call is over. Accepts NULL. */
void uplink_free(uplink *gateway);

/* An answer to no open question is dropped. */
void uplink_deliver(uplink *gateway, const Paddock__Internal__V1__GatewayToProxy *answer);
/* The same with a socket, or NULL. If that is taken, `*socket` becomes -1. */
void uplink_deliver_with(uplink *gateway, const Paddock__Internal__V1__GatewayToProxy *answer,
                         int *socket);
