/* A request whose body becomes a native call's messages while it arrives, with back-pressure. */
#pragma once

#include "services/api-gateway/e2b/call.h"

struct e2b_relayed {
    const pd_method *method;
    /* Sends a message with the next bytes. The last has none, and comes only after a whole body. */
    void (*send_piece)(pd_stream *stream, ProtobufCBinaryData data, bool last);
    e2b_response_step *next;
};

/* `first` is sent before the pieces. A failure of the call is answered at once; its response goes
 * to `next`. Fails, with nothing begun, if the body has a Content-Encoding. */
int e2b_relay_body(struct e2b_call *call, const struct e2b_relayed *form,
                   const ProtobufCMessage *first, pd_error *err);
