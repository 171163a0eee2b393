/* The egress log on its way to the governor. Entries wait in a bounded queue, and go in batches,
 * each repeated until the governor has it. What is dropped is counted in an entry of its own. */
#pragma once

#include "common/rpc/client.h"
#include "paddock/v1/network.pb-c.h"

typedef struct journal journal;

typedef struct journal_source {
    const char *tenant_id;
    const char *sandbox_id;
    const char *grant;
} journal_source;

journal *journal_new(pd_loop *loop, pd_rpc_channel *governor, size_t capacity);
/* Accepts NULL. */
void journal_free(journal *self);

/* Copies the entry, unless the tenant already has as much of the queue as is free. */
void journal_add(journal *self, const journal_source *source,
                 const Paddock__V1__EgressLogEntry *entry);
/* Counts one that was over its sandbox's rate. */
void journal_count_excess(journal *self, const journal_source *source,
                          const Paddock__V1__EgressLogEntry *entry);

/* Sends without waiting for more. Returns whether there is anything that is worth waiting for. */
bool journal_flush(journal *self);
