/* gRPC's server reflection, for the public API only. */
#pragma once

#include "common/message/method.h"
#include "common/stream/stream.h"

/* The method at `path`, of version v1 or of the identical v1alpha. NULL for any other path. */
const pd_method *reflection_method(const char *path);

/* Takes the callee's end of such a call. */
void reflection_serve(pd_stream *stream);
