/* The sandbox's volumes: FUSE mounts whose requests the host answers.
 *
 * Requests are served on the loop, which therefore must never touch a mount. Whatever may wait for
 * one runs on a thread that nothing else uses, since all others may be waiting for the mount. */
#pragma once

#include "common/stream/stream.h"
#include "paddock/internal/v1/mounts.pb-c.h"

struct volumes;

struct volumes *volumes_new(pd_loop *loop);
bool volumes_any(const struct volumes *all);

/* Takes the callee's end of a RelayVolumes call, and the first message that came on it. */
void volumes_serve(struct volumes *all, pd_stream *stream,
                   const Paddock__Internal__V1__RelayVolumesRequest *first);
