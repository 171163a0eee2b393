/* The egress log on its way to the governor, through a spool. What is dropped is counted in an
 * entry of its own. */
#pragma once

#include "common/rpc/client.h"
#include "common/spool/spool.h"
#include "paddock/v1/network.pb-c.h"

typedef struct journal journal;

typedef struct journal_source {
    const char *tenant_id;
    const char *sandbox_id;
    const char *grant;
} journal_source;

/* `folder` is as for a spool. */
journal *journal_new(pd_loop *loop, pd_rpc_channel *governor, int folder, size_t capacity,
                     pd_error *err);
/* Accepts NULL. */
void journal_free(journal *self);

/* Spools the entries, unless the tenant already has as much of the spool as is free. */
void journal_add(journal *self, const journal_source *source,
                 Paddock__V1__EgressLogEntry *const *entries, size_t count);
/* Counts one that was over its sandbox's rate. */
void journal_count_excess(journal *self, const journal_source *source,
                          const Paddock__V1__EgressLogEntry *entry);

/* Sends without waiting for more. Returns whether there is anything that is worth waiting for. */
bool journal_flush(journal *self);
/* As pd_spool_await and pd_spool_is_failing. */
bool journal_await(journal *self, pd_spool_waiter *waiter);
bool journal_is_failing(const journal *self);
