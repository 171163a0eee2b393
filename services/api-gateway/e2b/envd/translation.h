/* How each of envd's Connect calls becomes one native call. */
#pragma once

#include "common/message/method.h"
#include "common/stream/stream.h"

/* What the translations of one call's messages share. */
struct e2b_translation {
    char *sandbox_id;
    char *user;
    int64_t timeout_ms; /* the client's; 0 is none */
    pd_arena *arena;    /* lasts for the message at hand */
    pd_stream *client;  /* takes envd's responses */
    bool requested;     /* a request came before this one */
    bool responded;     /* a native response came before this one */
    bool terminal;      /* the process has one */
};

struct e2b_rpc {
    const char *path;
    const ProtobufCMessageDescriptor *request;
    const ProtobufCMessageDescriptor *response;
    const pd_method *native; /* it streams as envd's call does */
    /* Fills the native request, which is initialised. */
    int (*translate_request)(struct e2b_translation *translation, const void *request, void *native,
                             pd_error *err);
    /* Sends what a native response becomes. NULL sends an empty message. */
    int (*translate_response)(struct e2b_translation *translation, const void *native,
                              pd_error *err);
    /* Sent on a quiet stream. May be NULL. */
    const ProtobufCMessage *keepalive;
    /* The native code, if any, that envd has as invalid_argument for this call. */
    pd_code means_invalid;
    /* The client's timeout goes into the request, and the native call reports its end. */
    bool passes_timeout;
};

/* Each is ended by a NULL path. */
extern const struct e2b_rpc e2b_process_rpcs[];
extern const struct e2b_rpc e2b_filesystem_rpcs[];
