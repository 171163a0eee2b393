/* Messages and descriptors over a Unix stream socket, on the event loop. A frame is the message's
 * length in four bytes (big-endian), the number of its descriptors in one, and the message. */
#pragma once

#include "common/local/descriptors.h"
#include "common/stream/stream.h"

typedef struct pd_link pd_link;

typedef struct pd_link_handlers {
    const ProtobufCMessageDescriptor *incoming;
    /* The message lasts until this returns. To keep a descriptor, set its entry to -1. */
    void (*received)(void *user, ProtobufCMessage *message, int *fds, size_t fd_count);
    /* The peer is gone, sent what is no such message, or has left 16 MiB unread. Runs once. */
    void (*closed)(void *user, const pd_error *cause);
} pd_link_handlers;

/* Takes `fd`, even if it fails. `handlers` must outlast the link, and never run from inside
 * these calls. */
pd_link *pd_link_new(pd_loop *loop, int fd, const pd_link_handlers *handlers, void *user,
                     pd_error *err);
/* Also from inside a handler. What it has buffered is wiped. */
void pd_link_free(pd_link *link);
PD_DEFINE_CLEANUP(pd_link, pd_link_free)

/* Sends copies of `fds`. Does nothing once the link has closed. A message of more than
 * PD_MAX_MESSAGE closes it. */
void pd_link_send(pd_link *link, const ProtobufCMessage *message, const int *fds, size_t fd_count);
