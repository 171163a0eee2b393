/* A folder of small JSON files, each a message of records.proto named `<id>.json`. */
#pragma once

#include "common/message/message.h"
#include "paddock/internal/v1/records.pb-c.h"

/* The version that this worker writes, and the newest that it reads. */
#define RECORD_FORMAT 1

/* The kind for what other services last said. */
#define RECORDS_OF_PEERS "peers"

/* A record in a newer format fails with PD_FAILED_PRECONDITION, and a damaged one in other ways. */
int record_read(int dir, const char *name, const ProtobufCMessageDescriptor *descriptor,
                pd_arena *arena, void *record, pd_error *err);

/* Opens `<host_dir>/worker/<kind>`, making it if need be. Returns its descriptor, or -1. */
int records_open(const char *host_dir, const char *kind, pd_error *err);

int records_get(int dir, const char *id, const ProtobufCMessageDescriptor *descriptor,
                pd_arena *arena, void *record, pd_error *err);
int records_put(int dir, const char *id, const ProtobufCMessage *record, bool durable,
                pd_error *err);
void records_remove(int dir, const char *id);

typedef struct record_entry {
    const char *id; /* NULL ends a list */
    void *record;
} record_entry;

/* Every record, in `arena`. Damaged ones, which a power cut can leave, are removed. One in a newer
 * format is an error, because what it describes must not be taken for stray. */
record_entry *records_load(int dir, const ProtobufCMessageDescriptor *descriptor, pd_arena *arena,
                           pd_error *err);
