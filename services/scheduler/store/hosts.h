/* The table of hosts. Records that are read live in `arena`, in the order of their ids. */
#pragma once

#include "common/call/page.h"
#include "common/db/db.h"
#include "services/scheduler/policy/host.h"

int hosts_record_heartbeat(pd_db *db, const char *id, const host_report *report, int64_t now,
                           pd_error *err);

int hosts_peek_all(pd_db_transaction *transaction, struct host_list *list, pd_arena *arena,
                   pd_error *err);

/* Every host. No usage changes until the transaction ends, which makes placing free of races. */
int hosts_lock_all(pd_db_transaction *transaction, struct host_list *list, pd_arena *arena,
                   pd_error *err);

/* Gives up to one more than the page's size. Without `page`, it gives all. */
int hosts_list(pd_db *db, const pd_page *page, struct host_list *list, pd_arena *arena,
               pd_error *err);
