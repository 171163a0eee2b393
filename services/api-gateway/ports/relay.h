/* One request to a server in a sandbox, and its response, each as fast as the other side reads. */
#pragma once

#include "services/api-gateway/dispatch/policy.h"
#include "services/api-gateway/ports/visitor.h"

/* Takes the exchange, and a tunnel that is connected. The other two must last as long as the
 * exchange. */
void relay_visit(pd_http_exchange *exchange, const struct visitor *visitor,
                 const sandbox_record *sandbox, pd_stream *tunnel);
