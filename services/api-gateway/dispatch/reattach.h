/* How far a client has followed a process, so that its stream can go on after the sandbox has moved
 * to another host, with nothing repeated. */
#pragma once

#include "common/message/method.h"
#include "common/stream/stream.h"
#include "paddock/v1/processes.pb-c.h"

/* A zeroed one has seen nothing. */
struct reattachment {
    uint32_t pid;
    uint64_t offset;
    bool exited;
    Paddock__V1__ExitStatus exit;
    bool begun; /* the call to the host is now an AttachProcess of the gateway's own */
};

bool reattach_applies(const pd_method *method);

/* Notes one of the host's responses. `is_news` is false for one that the client has had. */
int reattach_note(struct reattachment *self, const pd_buffer *response, bool *is_news,
                  pd_error *err);

/* Whether the stream that ended with `status` can go on elsewhere. */
bool reattach_is_possible(const struct reattachment *self, const pd_error *status);

/* Appends the AttachProcessRequest that does so. */
void reattach_begin(struct reattachment *self, const char *sandbox_id, pd_buffer *request);
