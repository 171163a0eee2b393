#include "services/snapshot-store/volumes/catalog.h"

#include <string.h>
#include <sys/stat.h>

#include "common/base/text.h"
#include "common/call/page.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "common/token/api_key.h"
#include "services/snapshot-store/volumes/inodes.h"
#include "services/snapshot-store/volumes/once.h"
#include "services/snapshot-store/volumes/tokens.h"

enum { MAX_VOLUME_NAME = 128 };
/* The stock templates' user. What the API makes below the root is then that user's too. */
enum { ROOT_OWNER = 1000, ROOT_MODE = S_IFDIR | 0777 };

#define DESCRIPTION "id, name, used_bytes, size_limit, file_count, create_time, token_epoch"

/* With `keys`, which may be NULL, it has its token. */
static Volume *describe_next(pd_db_rows *rows, const struct keys *keys, pd_arena *arena)
{
    Volume *volume = pd_message_new(arena, &paddock__v1__volume__descriptor);
    volume->id = pd_db_next_text(rows);
    volume->name = pd_db_next_text(rows);
    volume->used_bytes = pd_db_next_int(rows);
    volume->size_limit_bytes = pd_db_next_int(rows);
    volume->file_count = pd_db_next_int(rows);
    volume->create_time = pd_timestamp_new(arena, pd_db_next_time(rows));
    const int64_t epoch = pd_db_next_int(rows);
    if (keys)
        volume->access_token = token_of(keys, volume->id, epoch, arena);
    return volume;
}

static void lock_tenant(pd_db_transaction *transaction, const char *tenant)
{
    pd_db_queue(transaction,
                PD_SQL("SELECT pg_advisory_xact_lock(hashtextextended('volumes of ' || $1, 0))",
                       pd_db_text(tenant)));
}

/* A call that changes something. Those of one tenant take turns. */
struct change {
    const struct catalog_call *call;
    const void *request;
    void *response;
    int (*work)(struct change *change, pd_error *err);
    struct scope scope;
    struct once once;
    pd_db_transaction *transaction;
};

static void change_done(struct change *change)
{
    scope_done(&change->scope);
}

static int query(const struct change *change, pd_db_statement statement, pd_db_rows *rows,
                 pd_error *err)
{
    return pd_db_query(change->transaction, statement, change->call->arena, rows, err);
}

static int run_once(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct change *change = user;
    change->transaction = transaction;
    lock_tenant(transaction, change->scope.tenant);
    int repeated =
        once_recall(transaction, &change->once, change->response, change->call->arena, err);
    if (repeated != 0)
        return repeated < 0 ? -1 : 0;
    if (change->work(change, err) < 0)
        return -1;
    once_remember(transaction, &change->once, change->response);
    return 0;
}

static int run_change(struct change given, pd_error *err)
{
    pd_cleanup(change_done) struct change change = given;
    const struct catalog_call *call = change.call;
    if (scope_open(&change.scope, call->store, call->caller.tenant_id, true, err) < 0 ||
        once_prepare(&change.once, &change.scope, "", &call->caller, change.request, err) < 0)
        return -1;
    return pd_db_transact(call->store->db, run_once, &change, err);
}

/* Gives a volume the token of that epoch, and describes it. */
static Volume *issue_token(struct change *change, const char *id, int64_t epoch, pd_error *err)
{
    uint8_t hash[PD_API_KEY_HASH_SIZE];
    pd_api_key_hash(token_of(&change->scope.own, id, epoch, change->call->arena), hash);
    pd_db_rows rows;
    if (query(change,
              PD_SQL("UPDATE volumes SET token_epoch = $2, token_hash = $3 WHERE id = $1"
                     " RETURNING " DESCRIPTION,
                     pd_db_text(id), pd_db_int(epoch), pd_db_bytes(hash, sizeof hash)),
              &rows, err) < 0)
        return NULL;
    return describe_next(&rows, &change->scope.own, change->call->arena);
}

#define TENANT_HASH "sha256(convert_to($1, 'UTF8'))"

static int check_vacancy(const struct change *change, const char *name, pd_error *err)
{
    const uint64_t most = change->call->store->volume_limits.max_per_tenant;
    pd_db_rows rows;
    if (query(change,
              PD_SQL("SELECT EXISTS (SELECT FROM erased_tenants WHERE tenant_hash = " TENANT_HASH
                     "),"
                     " bool_or(lower(name) = lower($2 COLLATE \"C\") OR id = $2), count(*)"
                     " FROM volumes WHERE tenant = $1 AND name IS NOT NULL",
                     pd_db_text(change->scope.tenant), pd_db_text(name)),
              &rows, err) < 0)
        return -1;
    if (pd_db_next_bool(&rows))
        return pd_fail(err, PD_FAILED_PRECONDITION, "the tenant has been deleted");
    if (pd_db_next_bool(&rows))
        return pd_fail(err, PD_ALREADY_EXISTS, "a volume named '%s' exists already", name);
    if ((uint64_t)pd_db_next_int(&rows) >= most)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                       "the tenant has reached its limit of %ju volumes; delete one",
                       (uintmax_t)most);
    return 0;
}

static uint64_t largest_size(const struct store *store)
{
    return store->volume_limits.max_mib * PD_MIB;
}

static int create(struct change *change, pd_error *err)
{
    const Paddock__V1__CreateVolumeRequest *request = change->request;
    Paddock__V1__CreateVolumeResponse *response = change->response;
    const uint64_t limit =
        request->size_limit_bytes ? request->size_limit_bytes : largest_size(change->call->store);
    struct volume volume = {0};
    pd_random_id(volume.id);
    pd_db_rows rows;
    if (check_vacancy(change, request->name, err) < 0 ||
        query(change,
              PD_SQL("INSERT INTO volumes (id, tenant, name, token_epoch, size_limit)"
                     " VALUES ($1, $2, $3, 0, $4) RETURNING number",
                     pd_db_text(volume.id), pd_db_text(change->scope.tenant),
                     pd_db_text(request->name), pd_db_int(limit)),
              &rows, err) < 0)
        return -1;
    volume.number = pd_db_next_int(&rows);
    struct fs fs = {&volume, change->transaction, .usage.next_number = ROOT_INODE};
    struct inode root = inode_new(&fs, ROOT_MODE, ROOT_OWNER, ROOT_OWNER);
    root.links = 1;
    root.parent = ROOT_INODE;
    inode_save(&fs, &root);
    response->volume = issue_token(change, volume.id, 0, err);
    return response->volume ? 0 : -1;
}

static int check_size_limit(const struct store *store, uint64_t bytes, pd_error *err)
{
    if (bytes > largest_size(store))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "a volume may hold at most %ju MiB here; an operator can raise the store's "
                       "volumes.max_size",
                       (uintmax_t)store->volume_limits.max_mib);
    return 0;
}

int catalog_create(const struct catalog_call *call, const Paddock__V1__CreateVolumeRequest *request,
                   Paddock__V1__CreateVolumeResponse *response, pd_error *err)
{
    const char *name = request->name;
    if (!pd_text_is_made_of(name, PD_LETTERS_AND_DIGITS "-_", MAX_VOLUME_NAME))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "a volume's name has 1 to %d letters, digits, underscores and hyphens",
                       MAX_VOLUME_NAME);
    if (check_size_limit(call->store, request->size_limit_bytes, err) < 0)
        return -1;
    return run_change((struct change){call, request, response, create}, err);
}

/* Locks its row, and gives its id and its token's epoch. NULL on failure. */
static const char *lock_volume(const struct change *change, const char *reference, int64_t *epoch,
                               pd_error *err)
{
    pd_db_rows rows;
    if (query(change,
              PD_SQL("SELECT token_epoch, id" VOLUME_MEANT " FOR UPDATE",
                     pd_db_text(change->scope.tenant), pd_db_text(reference)),
              &rows, err) < 0)
        return NULL;
    if (rows.count == 0) {
        fail_volume_not_found(reference, err);
        return NULL;
    }
    *epoch = pd_db_next_int(&rows);
    return pd_db_next_text(&rows);
}

static int update(struct change *change, pd_error *err)
{
    const Paddock__V1__UpdateVolumeRequest *request = change->request;
    Paddock__V1__UpdateVolumeResponse *response = change->response;
    int64_t epoch;
    const char *id = lock_volume(change, request->volume, &epoch, err);
    if (!id)
        return -1;
    if (request->size_limit_bytes)
        pd_db_queue(change->transaction,
                    PD_SQL("UPDATE volumes SET size_limit = $2 WHERE id = $1", pd_db_text(id),
                           pd_db_int(request->size_limit_bytes)));
    response->volume = issue_token(change, id, epoch + (request->reset_access_token ? 1 : 0), err);
    return response->volume ? 0 : -1;
}

int catalog_update(const struct catalog_call *call, const Paddock__V1__UpdateVolumeRequest *request,
                   Paddock__V1__UpdateVolumeResponse *response, pd_error *err)
{
    if (check_size_limit(call->store, request->size_limit_bytes, err) < 0)
        return -1;
    return run_change((struct change){call, request, response, update}, err);
}

#define MARK_DELETED "UPDATE volumes SET name = NULL, token_hash = NULL"

static int mark_deleted(struct change *change, pd_error *err)
{
    const Paddock__V1__DeleteVolumeRequest *request = change->request;
    int64_t epoch;
    const char *id = lock_volume(change, request->volume, &epoch, err);
    return id ? query(change, PD_SQL(MARK_DELETED " WHERE id = $1", pd_db_text(id)), NULL, err)
              : -1;
}

int catalog_delete(const struct catalog_call *call, const Paddock__V1__DeleteVolumeRequest *request,
                   Paddock__V1__DeleteVolumeResponse *response, pd_error *err)
{
    return run_change((struct change){call, request, response, mark_deleted}, err);
}

int catalog_get(const struct catalog_call *call, const Paddock__V1__GetVolumeRequest *request,
                Paddock__V1__GetVolumeResponse *response, pd_error *err)
{
    const bool with_token = pd_role_includes(call->caller.role, PD_ROLE(MEMBER));
    autovolume volume = {{call->store, call->caller.tenant_id}};
    pd_db_rows rows;
    if (pd_db_run(call->store->db,
                  PD_SQL("SELECT " DESCRIPTION VOLUME_MEANT, pd_db_text(call->caller.tenant_id),
                         pd_db_text(request->volume)),
                  call->arena, &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return fail_volume_not_found(request->volume, err);
    if (with_token && volume_get_keys(&volume, err) < 0)
        return -1;
    response->volume = describe_next(&rows, with_token ? &volume.scope.own : NULL, call->arena);
    return 0;
}

int catalog_list(const struct catalog_call *call, const Paddock__V1__ListVolumesRequest *request,
                 Paddock__V1__ListVolumesResponse *response, pd_error *err)
{
    pd_page page;
    pd_db_rows rows;
    if (pd_page_parse(request->page_size, request->page_token, &page, err) < 0 ||
        pd_db_run(call->store->db,
                  PD_SQL("SELECT " DESCRIPTION " FROM volumes WHERE tenant = $1"
                         " AND lower(name) > lower($2 COLLATE \"C\") ORDER BY lower(name) LIMIT $3",
                         pd_db_text(call->caller.tenant_id),
                         pd_db_text(page.after_name ? page.after_name : ""),
                         pd_db_int(page.size + 1)),
                  call->arena, &rows, err) < 0)
        return -1;
    response->n_volumes = PD_MIN(rows.count, page.size);
    response->volumes = pd_arena_array(call->arena, response->n_volumes, sizeof(void *));
    for (size_t i = 0; i < response->n_volumes; i++)
        response->volumes[i] = describe_next(&rows, NULL, call->arena);
    if (rows.count > page.size)
        response->next_page_token =
            pd_page_token(0, response->volumes[page.size - 1]->name, call->arena);
    return 0;
}

static int erase(pd_db_transaction *transaction, void *tenant, pd_error *err)
{
    (void)err;
    static const char *const statements[] = {
        ("INSERT INTO erased_tenants VALUES (" TENANT_HASH ") ON CONFLICT DO NOTHING"),
        (MARK_DELETED " WHERE tenant = $1"),
        "DELETE FROM volume_calls WHERE tenant = $1",
        "DELETE FROM accounts WHERE tenant = $1",
    };
    lock_tenant(transaction, tenant);
    for (size_t i = 0; i < PD_COUNT(statements); i++)
        pd_db_queue(transaction, PD_SQL(statements[i], pd_db_text(tenant)));
    return 0;
}

int catalog_erase(struct store *store, const char *tenant, pd_error *err)
{
    return pd_db_transact(store->db, erase, (void *)tenant, err);
}
