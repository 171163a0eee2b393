/* Delivers webhooks' messages: each at least once, unless its receiver stays away for a day. */
#pragma once

#include "common/db/db.h"
#include "common/web/reach.h"
#include "services/governor/keys.h"

/* Each needs a connection to the database now and then. */
#define COURIER_THREADS 4

typedef struct courier courier;

/* All four must outlast it. */
courier *courier_start(pd_db *db, tenant_keys *keys, pd_web *web, pd_rpc_channel *scheduler);
void courier_stop(courier *self);

/* From any thread, after a commit that has posted a message. Accepts NULL. */
void courier_hurry(courier *self);

/* How long after its try number `attempt`, from 1, a message is tried again; 0 if it is not. */
int64_t courier_pause_ms(int64_t attempt);
