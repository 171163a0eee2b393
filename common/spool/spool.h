/* Records on their way to the governor, which must get each once although either side may die.
 *
 * A piece is written to a file before the call that adds it returns. Pieces go in batches, in
 * order, and a batch is repeated under the same id until the governor has it. A spool takes over
 * what dead ones have left in its folder. It belongs to one loop. */
#pragma once

#include "common/rpc/client.h"

typedef struct pd_spool pd_spool;

typedef struct pd_spool_settings {
    pd_loop *loop;
    pd_rpc_channel *channel;
    /* Unary. Its request has the string `batch_id`, and otherwise only repeated fields. */
    const pd_method *method;
    size_t capacity;
    int folder; /* a directory's descriptor, which is not taken; or -1 to use memory alone */
    /* Runs whenever a batch has gone, and so made room. It may be NULL. */
    pd_callback *sent;
    void *user;
} pd_spool_settings;

pd_spool *pd_spool_new(const pd_spool_settings *settings, pd_error *err);
/* Accepts NULL. No waiter may be left. */
void pd_spool_free(pd_spool *spool);

/* Whether `size` more bytes would leave the account with no more than is free now. So one account
 * can fill half of the spool, the next a quarter, and none can shut the others out. */
bool pd_spool_has_room(const pd_spool *spool, const char *account, size_t size);

/* A batch of several pieces has at most this many items. */
#define PD_SPOOL_BATCH_ITEMS 2000

/* Adds a request without a `batch_id`, which holds `items`, whether there is room or not. */
void pd_spool_add(pd_spool *spool, const char *account, const ProtobufCMessage *piece,
                  size_t items);

/* Sends without waiting for more. Returns whether there is anything that is worth waiting for. */
bool pd_spool_flush(pd_spool *spool);

/* Whether the last try to reach the governor has failed. */
bool pd_spool_is_failing(const pd_spool *spool);

typedef struct pd_spool_waiter {
    pd_list link; /* pd_list_remove ends the wait */
    pd_callback *done;
    void *user;
    uint64_t batch_count; /* private */
} pd_spool_waiter;

/* Returns false if it is empty. Otherwise it sends at once, even after a failure, and `done` runs
 * when all that it holds now has arrived, or the governor has failed. */
bool pd_spool_await(pd_spool *spool, pd_spool_waiter *waiter);
