#include "services/credential-broker/authority.h"

#include <string.h>

#include "common/base/random.h"
#include "common/pki/pki.h"
#include "services/credential-broker/keys/envelope.h"

/* Its key is sealed under a key that is kept like a tenant's, so that a rotation covers it. */
#define OWNER "/authority"
#define LABEL "authority"

#define HOUR INT64_C(3600)
#define DAY (24 * HOUR)
/* Snapshots hold the certificate, so it must outlast them. */
#define ROOT_LIFETIME (20 * 365 * DAY)

static int create_unless_there(const struct broker *broker, int64_t now, pd_error *err)
{
    /* Two installations must not share a subject, in case one machine trusts both. */
    char id[PD_ID_SIZE];
    pd_random_id(id);
    pd_autofree char *name = pd_format("Paddock interception CA %.8s", id);
    auto_tenant_key struct tenant_key key;
    pd_autocredential pd_credential root = {0};
    if (broker_tenant_key(broker, OWNER, true, &key, err) < 0 ||
        pd_pki_new_root(name, (pd_validity){now - DAY, now + ROOT_LIFETIME}, &root, err) < 0)
        return -1;
    pd_autoarena pd_arena arena = {0};
    ProtobufCBinaryData sealed = envelope_seal(&key, LABEL, root.key, strlen(root.key), &arena);
    return pd_db_run(broker->db,
                     PD_SQL("INSERT INTO interception_authority (certificate, sealed_key) "
                            "VALUES ($1, $2) ON CONFLICT DO NOTHING",
                            pd_db_text(root.certificate), pd_db_bytes(sealed.data, sealed.len)),
                     NULL, NULL, err);
}

/* Another call may win the race to make it, so only the stored one is ever used. */
static int select_row(const struct broker *broker, int64_t now, pd_arena *arena, pd_db_rows *rows,
                      pd_error *err)
{
    pd_db_statement select =
        PD_SQL_PLAIN("SELECT certificate, sealed_key FROM interception_authority");
    if (pd_db_run(broker->db, select, arena, rows, err) < 0)
        return -1;
    if (rows->count > 0)
        return 0;
    if (create_unless_there(broker, now, err) < 0)
        return -1;
    return pd_db_run(broker->db, select, arena, rows, err);
}

char *authority_certificate(const struct broker *broker, int64_t now, pd_arena *arena,
                            pd_error *err)
{
    pd_db_rows rows;
    return select_row(broker, now, arena, &rows, err) < 0 ? NULL : pd_db_next_text(&rows);
}

/* `root` borrows from `arena`. */
static int open_root(const struct broker *broker, int64_t now, pd_credential *root, pd_arena *arena,
                     pd_error *err)
{
    pd_db_rows rows;
    auto_tenant_key struct tenant_key key;
    if (select_row(broker, now, arena, &rows, err) < 0 ||
        broker_tenant_key(broker, OWNER, false, &key, err) < 0)
        return -1;
    root->certificate = pd_db_next_text(&rows);
    ProtobufCBinaryData sealed, pem;
    sealed.data = pd_db_next_bytes(&rows, &sealed.len);
    if (envelope_open(&key, LABEL, sealed, &pem, arena, err) < 0)
        return pd_wrap(err, "the key of the interception CA");
    root->key = (char *)pem.data;
    return 0;
}

char *authority_delegate(const struct broker *broker, const char *tenant_id, const char *public_key,
                         int64_t now, pd_arena *arena, pd_error *err)
{
    pd_credential root;
    if (open_root(broker, now, &root, arena, err) < 0)
        return NULL;
    pd_autofree char *name = pd_format("Paddock egress %.40s", tenant_id);
    pd_autofree char *certificate =
        pd_pki_delegate(&root, name, public_key, (pd_validity){now - HOUR, now + DAY}, err);
    explicit_bzero(root.key, strlen(root.key));
    return certificate ? pd_arena_strdup(arena, certificate) : NULL;
}
