/* What calls with an idempotency key have answered. The least recently used are forgotten. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "common/base/buffer.h"
#include "common/base/list.h"
#include "common/base/map.h"

#define MAX_RECEIPTS 4096
#define MAX_RECEIPT_BYTES (4 * PD_MIB)
#define MAX_KEY_LENGTH 255

struct receipts {
    pd_map by_key;
    pd_list settled; /* least recently used first */
    size_t bytes;
};

struct receipt {
    pd_list link;
    char *key;
    uint64_t fingerprint;
    bool settled;
    pd_buffer result;
};

void receipts_init(struct receipts *receipts);
void receipts_done(struct receipts *receipts);

/* Equal for equal requests, whatever the order of their maps, which it sorts. */
uint64_t request_fingerprint(ProtobufCMessage *request);

/* The key's receipt. If it is `fresh`, the caller does the work, and then settles or drops it.
 * Fails if the key belongs to another request. */
struct receipt *receipts_claim(struct receipts *receipts, const char *key, uint64_t fingerprint,
                               bool *fresh, pd_error *err);

/* Copies the result. */
void receipts_settle(struct receipts *receipts, struct receipt *receipt, const void *result,
                     size_t length);
void receipts_drop(struct receipts *receipts, struct receipt *receipt);

/* Drops all that are settled. */
void receipts_forget(struct receipts *receipts);
