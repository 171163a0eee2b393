/* Requests on their way to the host, and the order that they must keep.
 *
 * A write is reported as done at once, and lingers for a moment so that more can join it. Whatever
 * could tell that it is not stored yet waits for it. Each request is kept until it is answered, so
 * the next worker can be given it again. */
#pragma once

#include "services/guest-agent/volume/request.h"

void queue_write(struct mount *mount, const struct fuse_in_header *header);
void queue_attach(struct mount *mount, bool fresh);
void queue_release(struct mount *mount, uint64_t inode);

/* Sends every write without waiting for more. Also for the timer `linger`. */
void queue_seal(void *all);
/* Sends or answers all that waits for nothing. */
void queue_advance(struct volumes *all);
void queue_take_answer(struct volumes *all,
                       const Paddock__Internal__V1__RelayVolumesRequest__Answer *answer);
bool queue_has_changes(const struct volumes *all);

/* For a new call: all that is unanswered is to be sent again. */
void queue_rewind(struct volumes *all);
/* For a guest that others have gone on from: fails the changes that may be stored already. */
void queue_disown(struct volumes *all);
/* Fails all that a mount waits for. */
void queue_drop(struct mount *mount);
