/* Blocking calls to one guest's agent, for programs that have nothing else to do meanwhile. */
#pragma once

#include "common/message/method.h"
#include "common/stream/stream.h"

#define SESSION_PATIENCE_MS 300000

typedef struct session session;

/* Takes `fd`, a stream to the agent. */
session *session_new(int fd, pd_error *err);
/* Accepts NULL. */
void session_free(session *guest);
PD_DEFINE_CLEANUP(session, session_free)

/* Closes the stream, and later takes another. Calls in progress go on. */
void session_detach(session *guest);
int session_attach(session *guest, int fd, pd_error *err);

/* Fails once the stream is lost. */
int session_check(const session *guest, pd_error *err);

typedef struct session_call {
    const pd_method *method;
    const ProtobufCMessage *request;
    int64_t timeout_ms;                                 /* 0 means SESSION_PATIENCE_MS */
    void (*received)(void *user, const void *response); /* may be NULL */
    void *user;
} session_call;

/* Returns with the call's status. */
int session_perform(session *guest, const session_call *call, pd_error *err);
/* Its two halves, for a call that lasts beside others. Such a call moves only while the session
 * awaits one. Awaiting takes `stream`, and sends nothing. */
pd_stream *session_open(session *guest, const pd_method *method);
int session_await(session *guest, pd_stream *stream, const session_call *call, pd_error *err);

/* Sets the guest's clock, reseeds it, and sets the defaults for processes. An empty `hostname`
 * leaves that as it is. */
int session_activate(session *guest, const char *hostname, const char *user, const char *workdir,
                     pd_error *err);

typedef struct command_result {
    int exit_code;
    char output[4096]; /* the start of stdout and stderr, as text */
} command_result;

/* Runs `argv`, which NULL ends, until it exits. */
int session_run(session *guest, const char *const *argv, command_result *result, pd_error *err);
