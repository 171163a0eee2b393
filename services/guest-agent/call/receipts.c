#include "services/guest-agent/call/receipts.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/reason.h"
#include "common/message/message.h"

void receipts_init(struct receipts *receipts)
{
    *receipts = (struct receipts){0};
    pd_list_init(&receipts->settled);
}

static void receipt_free(void *value)
{
    struct receipt *receipt = value;
    pd_buffer_done(&receipt->result);
    free(receipt->key);
    free(receipt);
}

void receipts_done(struct receipts *receipts)
{
    pd_map_done(&receipts->by_key, receipt_free);
}

static int compare_pairs(const void *a, const void *b)
{
    return strcmp((*(pd_string_pair *const *)a)->key, (*(pd_string_pair *const *)b)->key);
}

/* In the agent's requests, every repeated message is a map<string, string>. */
static void sort_maps(ProtobufCMessage *message)
{
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        if (field->type != PROTOBUF_C_TYPE_MESSAGE || (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF))
            continue;
        void *value = *(void **)((char *)message + field->offset);
        if (value && field->label == PROTOBUF_C_LABEL_REPEATED)
            qsort(value, *(size_t *)((char *)message + field->quantifier_offset), sizeof(void *),
                  compare_pairs);
        else if (value)
            sort_maps(value);
    }
}

/* FNV-1a. It catches a client's mistakes; whoever forges a collision fools only their sandbox. */
uint64_t request_fingerprint(ProtobufCMessage *request)
{
    sort_maps(request);
    pd_autobuffer pd_buffer bytes = {0};
    pd_buffer_append_text(&bytes, request->descriptor->name);
    pd_message_encode(request, &bytes);
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < bytes.length; i++)
        hash = (hash ^ bytes.data[i]) * UINT64_C(0x100000001b3);
    return hash;
}

struct receipt *receipts_claim(struct receipts *receipts, const char *key, uint64_t fingerprint,
                               bool *fresh, pd_error *err)
{
    if (strlen(key) > MAX_KEY_LENGTH) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "idempotency_key is longer than %d bytes",
                     MAX_KEY_LENGTH);
        return NULL;
    }
    struct receipt *receipt = pd_map_get(&receipts->by_key, key);
    *fresh = !receipt;
    if (!receipt) {
        receipt = pd_new(struct receipt);
        *receipt = (struct receipt){.key = pd_strdup(key), .fingerprint = fingerprint};
        pd_list_init(&receipt->link);
        pd_map_put(&receipts->by_key, key, receipt);
    } else if (receipt->fingerprint != fingerprint) {
        pd_error_set(err, PD_INVALID_ARGUMENT, PD_REASON_IDEMPOTENCY_KEY_REUSED,
                     "this idempotency key was used for a different request; use a new key");
        return NULL;
    } else if (receipt->settled) {
        pd_list_remove(&receipt->link);
        pd_list_append(&receipts->settled, &receipt->link);
    }
    return receipt;
}

void receipts_settle(struct receipts *receipts, struct receipt *receipt, const void *result,
                     size_t length)
{
    receipt->settled = true;
    pd_buffer_append(&receipt->result, result, length);
    receipts->bytes += length;
    pd_list_append(&receipts->settled, &receipt->link);
    while (receipts->settled.next != &receipt->link &&
           (receipts->by_key.count > MAX_RECEIPTS || receipts->bytes > MAX_RECEIPT_BYTES))
        receipts_drop(receipts, PD_CONTAINER(receipts->settled.next, struct receipt, link));
}

void receipts_drop(struct receipts *receipts, struct receipt *receipt)
{
    receipts->bytes -= receipt->result.length;
    pd_list_remove(&receipt->link);
    pd_map_remove(&receipts->by_key, receipt->key);
    receipt_free(receipt);
}

void receipts_forget(struct receipts *receipts)
{
    PD_LIST_EACH (node, &receipts->settled)
        receipts_drop(receipts, PD_CONTAINER(node, struct receipt, link));
}
