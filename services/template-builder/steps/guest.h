/* Blocking calls into the sandbox that a build runs in. */
#pragma once

#include "common/message/method.h"
#include "common/stream/blocking.h"
#include "paddock/v1/processes.pb-c.h"

struct guest {
    /* Its patience must cover a command that prints nothing for as long as a build may take. */
    pd_blocking_options options;
    /* On the loop: starts a call of ProcessService, FileService or TreeService in the sandbox. */
    pd_stream *(*open)(struct guest *guest, const pd_method *method);
};

pd_blocking *guest_open(struct guest *guest, const pd_method *method);

/* Opens a call and sends its one request. NULL on failure. */
pd_blocking *guest_ask(struct guest *guest, const pd_method *method,
                       const ProtobufCMessage *request, pd_error *err);

/* The next response, which must come. It goes into `arena`; `response` may be NULL. */
int guest_await(pd_blocking *call, const pd_method *method, pd_arena *arena, void *response,
                pd_error *err);

/* Both of those. */
int guest_call(struct guest *guest, const pd_method *method, const ProtobufCMessage *request,
               pd_arena *arena, void *response, pd_error *err);

/* Takes bytes as a program wrote them: not whole lines, and not always UTF-8. */
typedef void guest_output(void *user, const void *data, size_t length);

/* Runs a command to its end, and kills what it leaves running. An exit status other than 0 is
 * PD_FAILED_PRECONDITION, with a message that says how it ended. */
int guest_run(struct guest *guest, const Paddock__V1__Command *command, guest_output *output,
              void *user, pd_error *err);
