/* A volume, and transactions on its file system. Changes take turns on the volume's row, whichever
 * replica makes them. Views wait for nothing, and see one instant.
 *
 * No transaction waits for a pack or for the broker: pages are stored before it and read after it.
 */
#pragma once

#include "common/base/random.h"
#include "services/snapshot-store/store.h"

struct volume {
    struct scope scope; /* upkeep that reads no names or contents leaves the keys out */
    int64_t number;
    char id[PD_ID_SIZE];
    const char *name;
    int64_t token_epoch;
};

/* The columns that make a volume without its keys, of a table called `v`. */
#define VOLUME_COLUMNS "v.number, v.id, v.tenant, v.name, v.token_epoch"

/* Those that a statement selects with these columns. NULL on failure. */
struct volume *volumes_select(struct store *store, pd_db_statement statement, pd_arena *arena,
                              size_t *count, pd_error *err);

/* Finds one of the tenant's by id or else by name, without the keys. It borrows from `arena`. */
int volume_find(struct volume *volume, struct store *store, const char *tenant,
                const char *reference, pd_arena *arena, pd_error *err);
int volume_find_by_id(struct volume *volume, struct store *store, const char *tenant,
                      const char *id, pd_arena *arena, pd_error *err);
int volume_get_keys(struct volume *volume, pd_error *err);

/* Wipes the keys. */
void volume_done(struct volume *volume);
#define autovolume pd_cleanup(volume_done) struct volume

/* The row that tenant $1 means by $2. */
#define VOLUME_MEANT                                                                               \
    " FROM volumes v WHERE tenant = $1 AND name IS NOT NULL"                                       \
    " AND (id = $2 OR lower(name) = lower($2 COLLATE \"C\")) ORDER BY id = $2 DESC LIMIT 1"

/* It is -1. */
int fail_volume_not_found(const char *reference, pd_error *err);

/* For the rest of the transaction. One copy can grow the volumes' tables a thousandfold, long
 * before their statistics say so. */
void prefer_indexes(pd_db_transaction *transaction);

struct fs_usage {
    uint64_t size_limit;
    uint64_t used_bytes;
    uint64_t file_count;
    uint64_t next_number;
};

struct fs {
    const struct volume *volume;
    pd_db_transaction *transaction;
    pd_arena *arena;
    struct fs_usage usage; /* saved with the commit */
    /* The most `used_bytes` that the tenant's quota allows, once a change has asked. */
    bool knows_quota;
    int64_t quota_bytes;
    /* Set, as an errno, by a failure that is the file system's answer. Such a failure has changed
     * nothing, and the transaction can go on. */
    int refusal;
};

/* It may run more than once, as for pd_db_transact. */
typedef int fs_work(struct fs *fs, void *user, pd_error *err);

/* Both fail with reason VOLUME_NOT_FOUND once the volume is deleted. A change is durable. */
int fs_view(const struct volume *volume, fs_work *work, void *user, pd_arena *arena, pd_error *err);
int fs_change(const struct volume *volume, fs_work *work, void *user, pd_arena *arena,
              pd_error *err);

int fs_query(struct fs *fs, pd_db_statement statement, pd_db_rows *rows, pd_error *err);
#define FS_VOLUME(fs) pd_db_int((fs)->volume->number)

void fs_set_refusal(struct fs *fs, int refusal, pd_error *err);
#define fs_refuse(fs, refusal, err) (fs_set_refusal(fs, refusal, err), pd_failure())

/* Refuses with ENOSPC unless the volume, and its tenant's quota, can take that much more. */
int fs_check_room(struct fs *fs, uint64_t bytes, uint64_t files, pd_error *err);
