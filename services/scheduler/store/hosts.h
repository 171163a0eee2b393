/* The table of hosts. Records that are read live in `arena`, in the order of their ids. */
#pragma once

#include "common/call/page.h"
#include "common/db/db.h"
#include "services/scheduler/policy/host.h"

int hosts_peek_all(pd_db_transaction *transaction, struct host_list *list, pd_arena *arena,
                   pd_error *err);

/* Those of the `count` ids, at least one, that are known. */
int hosts_peek(pd_db_transaction *transaction, const char *const *ids, size_t count,
               struct host_list *list, pd_arena *arena, pd_error *err);

/* These two leave out the reports. A locked host's usage stays until the transaction ends. */
int hosts_peek_usage(pd_db_transaction *transaction, struct host_list *list, pd_arena *arena,
                     pd_error *err);
int hosts_lock_usage(pd_db_transaction *transaction, const char *const *ids, size_t count,
                     struct host_list *list, pd_arena *arena, pd_error *err);

/* Gives up to one more than the page's size. Without `page`, it gives all. */
int hosts_list(pd_db *db, const pd_page *page, struct host_list *list, pd_arena *arena,
               pd_error *err);

/* All of them, with only the two addresses in each report, which is much quicker. */
int hosts_list_addresses(pd_db *db, struct host_list *list, pd_arena *arena, pd_error *err);

/* These three fail with PD_NOT_FOUND for a host that is not known. */
int hosts_get(pd_db *db, const char *id, struct host *host, pd_arena *arena, pd_error *err);
enum standing { HOST_OPEN, HOST_CORDONED, HOST_DRAINING };
int hosts_set_standing(pd_db_transaction *transaction, const char *id, enum standing standing,
                       pd_error *err);
/* Fail the transaction unless `sandbox_count` is then 0. */
int hosts_remove(pd_db_transaction *transaction, const char *id, uint32_t *sandbox_count,
                 pd_error *err);

/* Those that drain and are not yet empty. */
int hosts_draining(pd_db *db, struct host_list *list, pd_arena *arena, pd_error *err);

/* Why the last move from a host was given up; "" if none has been in this drain. */
void hosts_note_move_failure(pd_db_transaction *transaction, const char *id, const char *failure);
int hosts_move_failure(pd_db *db, const char *id, const char **failure, pd_arena *arena,
                       pd_error *err);

/* The sandboxes that a change of network policy concerns. What is NULL does not narrow them. */
struct concern {
    const char *tenant_id;
    const char *sandbox_id;
    const char *rule_set; /* included by their policies or by a ceiling above them */
    const char *relative; /* a sandbox of their tree */
    bool flush_log;       /* as in RefreshEgressRequest */
};

/* Those that should have a VM for such a sandbox, even one that is still starting. */
int hosts_concerned(pd_db *db, const struct concern *concern, struct host_list *list,
                    pd_arena *arena, pd_error *err);

/* 0 for a host that is not known. */
int hosts_heartbeat_time(pd_db_transaction *transaction, const char *id, int64_t *time,
                         pd_error *err);
