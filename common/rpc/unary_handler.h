/* Runs unary handlers on a thread pool. Private to this library. */
#pragma once

#include "common/rpc/server.h"

typedef struct pd_unary_runner pd_unary_runner;

pd_unary_runner *pd_unary_runner_new(pd_loop *loop, unsigned threads);
/* Turns the loop until every call is over, so cancel them first. */
void pd_unary_runner_free(pd_unary_runner *runner);

/* Takes `stream`, and the contents of the context's arena. */
void pd_unary_runner_serve(pd_unary_runner *runner, pd_rpc_unary_handler *handler,
                           const void *handlers, const pd_rpc_context *context, pd_stream *stream);
