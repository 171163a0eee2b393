/* The guest channel's bytes: greetings and frames. docs/guest-agent.md describes them. */
#pragma once

#include "common/base/buffer.h"

#define PD_CHANNEL_VERSION 1

enum {
    /* Zeros before a greeting. A frame that was cut in its header or trailer swallows these. */
    PD_GREETING_LEAD_IN = 16,
    PD_GREETING_SIZE = 56,
    PD_FRAME_HEADER_SIZE = 12,
    PD_FRAME_TRAILER_SIZE = 8,
    /* A chunk of bulk data with the message around it. */
    PD_FRAME_MAX_PAYLOAD = 65 * 1024,
};

/* Positions count the bytes of a session's frames in one direction. */
typedef struct pd_greeting {
    uint64_t version;
    uint64_t session;  /* 0 from a guest that refuses the host's */
    uint64_t nonce;    /* new for each descriptor; the guest repeats the host's */
    uint64_t received; /* how far the sender has got in the other side's frames */
    uint64_t position; /* of the frame that follows */
} pd_greeting;

void pd_greeting_append(pd_buffer *out, const pd_greeting *greeting);

/* Consumes `in` through its first greeting. Without one, it keeps only what may be the start of
 * one. */
bool pd_greeting_find(pd_buffer *in, pd_greeting *greeting);

typedef enum pd_frame_type {
    /* Of the carrier. */
    PD_FRAME_ACK = 1,
    PD_FRAME_PROBE,
    PD_FRAME_PART,
    /* Of a call. */
    PD_FRAME_OPEN,
    PD_FRAME_MESSAGE,
    PD_FRAME_END,
    PD_FRAME_CREDIT,
    PD_FRAME_CLOSE,
} pd_frame_type;

typedef struct pd_frame {
    pd_frame_type type;
    uint32_t call;
    const uint8_t *payload;
    size_t length;
} pd_frame;

size_t pd_frame_size(const pd_frame *frame);

/* `seal` is the session plus the frame's position. */
void pd_frame_append(pd_buffer *out, const pd_frame *frame, uint64_t seal);

/* 1 if `in` starts with a whole frame, whose payload then points into it; 0 if more must come. */
int pd_frame_parse(const pd_buffer *in, uint64_t seal, pd_frame *frame, pd_error *err);

/* The payload of ACK and CREDIT is one number. */
int pd_frame_number(const pd_frame *frame, uint64_t *number, pd_error *err);

/* The payload of CLOSE. Whatever its bytes are, they read as a well-formed status. */
void pd_frame_status_append(pd_buffer *out, const pd_error *status);
pd_error pd_frame_status(const pd_frame *frame);
