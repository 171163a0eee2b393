/* The ways in which a body's bytes are laid out, and how each is masked. */
#pragma once

#include "common/scrub/masker.h"
#include "services/egress-gateway/credentials/scrub/decoder.h"

typedef struct filter filter;

struct filter {
    /* One bounded step, which consumes from `input` or works off what made it busy. */
    int (*step)(filter *self, pd_buffer *input, pd_buffer *output, pd_error *err);
    /* At the body's end, once it is not busy. */
    int (*finish)(filter *self, pd_buffer *output, pd_error *err);
    void (*destroy)(filter *self);
    bool busy; /* it has more to do without more input */
};

/* All of these borrow `wanted`. */
filter *plain_filter_new(const pd_search *wanted);

/* Decompresses for `inner`, which it takes. */
filter *decoding_filter_new(coding kind, filter *inner);

/* For a stored file in gzip, whose bytes must not change. It fails if it finds a value. */
filter *checking_filter_new(const pd_search *wanted);

/* For messages as gRPC, gRPC-Web and Connect frame them. Compressed ones come out plain. */
filter *message_filter_new(const pd_search *wanted, coding compression);

/* For a server's frames. A message that comes in fragments may leave in other fragments. */
filter *websocket_filter_new(const pd_search *wanted);

/* Moves bytes from `input` until `head` has `size`, and says whether it does. */
bool filter_gather(pd_buffer *input, uint8_t *head, size_t *length, size_t size);
