#include <pthread.h>

#include "common/base/text.h"
#include "services/credential-broker/keys/vault.h"
#include "tests/unit/broker/fixture_v1.h"
#include "tests/unit/db/postgres.h"

#define NEW_KEY "ffeeddccbbaa99887766554433221100ffeeddccbbaa99887766554433221100"

enum { THREADS = 4, PATIENCE_MS = 60000 };

static pd_db *db;
/* A replica's file before, during and after a rotation. */
static struct keyring old_only, both, new_only;

static void load(const char *folder, const char *text, struct keyring *keyring)
{
    pd_autoarena pd_arena arena = {0};
    assert_int_equal(keyring_load(scratch_write(folder, "keys", text, &arena), keyring, NULL), 0);
}

static void make_tables(size_t version)
{
    pd_db_schema schema = broker_schema;
    schema.count = version;
    pd_error err;
    assert_ok(pd_db_migrate(db, &schema, &err), &err);
}

static int setup_empty(void **state)
{
    assert_int_equal(scratch_setup(state), 0);
    load(*state, V1_MASTER_KEY, &old_only);
    load(*state, NEW_KEY "\n" V1_MASTER_KEY, &both);
    load(*state, NEW_KEY, &new_only);
    db = postgres_pool(THREADS + 1, PATIENCE_MS, PATIENCE_MS);
    return 0;
}

static int setup(void **state)
{
    setup_empty(state);
    make_tables(broker_schema.count);
    return 0;
}

static int teardown(void **state)
{
    run_sql(db, "DROP SCHEMA public CASCADE");
    run_sql(db, "CREATE SCHEMA public");
    pd_db_free(db);
    return scratch_teardown(state);
}

static struct tenant_key get(const struct keyring *keyring, const char *tenant_id, bool create)
{
    struct tenant_key key;
    pd_error err;
    assert_ok(vault_get(db, keyring, tenant_id, create, &key, &err), &err);
    return key;
}

static pd_error refusal(const struct keyring *keyring, const char *tenant_id, bool create)
{
    pd_error err;
    assert_int_equal(vault_get(db, keyring, tenant_id, create, &(struct tenant_key){0}, &err), -1);
    return err;
}

static bool same(struct tenant_key a, struct tenant_key b)
{
    return memcmp(a.bytes, b.bytes, sizeof a.bytes) == 0;
}

static uint64_t rotate(const struct keyring *keyring)
{
    uint64_t count = 0;
    pd_error err;
    assert_ok(vault_rotate(db, keyring, &count, &err), &err);
    return count;
}

static void version_1_opens(void **state)
{
    (void)state;
    make_tables(1);
    for (size_t i = 0; i < PD_COUNT(v1_statements); i++)
        run_sql(db, v1_statements[i]);
    make_tables(broker_schema.count);
    char hex[2 * KEY_SIZE + 1];
    pd_hex_encode(hex, get(&old_only, "fixture", false).bytes, KEY_SIZE);
    assert_string_equal(hex, V1_TENANT_KEY);
    assert_int_equal(refusal(&old_only, "gone", true).code, PD_NOT_FOUND);
}

static void a_tenant_has_one_key_until_it_is_destroyed(void **state)
{
    (void)state;
    assert_int_equal(refusal(&old_only, "a", false).code, PD_NOT_FOUND);
    struct tenant_key key = get(&old_only, "a", true);
    assert_true(same(key, get(&old_only, "a", true)));
    assert_false(same(key, get(&old_only, "", true)));
    for (int repeat = 0; repeat < 2; repeat++) {
        assert_int_equal(vault_destroy(db, "a", NULL), 0);
        assert_int_equal(vault_destroy(db, "never-had-one", NULL), 0);
    }
    assert_int_equal(refusal(&old_only, "a", true).code, PD_NOT_FOUND);
    assert_int_equal(refusal(&old_only, "never-had-one", true).code, PD_NOT_FOUND);
    assert_int_equal(query_number(db, "SELECT count(wrapped) FROM tenant_keys"), 1);
}

static void a_replica_with_an_outdated_file_does_no_harm(void **state)
{
    (void)state;
    struct tenant_key key = get(&old_only, "a", true);
    get(&both, "made-before-the-rotation", true);
    get(&old_only, "made-before-the-rotation", false);
    assert_int_equal(vault_check(db, &new_only, NULL), -1);
    assert_int_equal(vault_rotate(db, &new_only, &(uint64_t){0}, NULL), -1);
    assert_int_equal(rotate(&both), 2);

    pd_error err = refusal(&old_only, "a", false);
    assert_int_equal(err.code, PD_FAILED_PRECONDITION);
    assert_contains(err.message, new_only.keys[0].id);
    assert_int_equal(refusal(&old_only, "b", true).code, PD_FAILED_PRECONDITION);
    assert_int_equal(vault_rotate(db, &old_only, &(uint64_t){0}, NULL), -1);
    assert_int_equal(rotate(&new_only), 0);
    assert_true(same(key, get(&new_only, "a", false)));
}

enum { TENANTS = 300 };

static const char *tenant_name(int number, char name[8])
{
    pd_text_format(name, 8, "t%03d", number);
    return name;
}

/* The database refuses to change one row, which stops the rotation there as a crash would. */
static void a_rotation_that_is_cut_short_loses_nothing_and_can_be_repeated(void **state)
{
    (void)state;
    static struct tenant_key keys[TENANTS];
    char name[8];
    for (int i = 0; i < TENANTS; i++)
        keys[i] = get(&old_only, tenant_name(i, name), true);
    run_sql(db, "ALTER TABLE tenant_keys ADD CONSTRAINT obstacle "
                "CHECK (tenant_id <> 't299' OR master_key_id = '" V1_MASTER_KEY_ID "')");
    assert_int_equal(vault_rotate(db, &both, &(uint64_t){0}, NULL), -1);
    assert_int_equal(query_number(db, "SELECT count(DISTINCT master_key_id) FROM tenant_keys"), 2);
    for (int i = 0; i < TENANTS; i++)
        assert_true(same(keys[i], get(&both, tenant_name(i, name), false)));

    run_sql(db, "ALTER TABLE tenant_keys DROP CONSTRAINT obstacle");
    assert_in_range(rotate(&both), 1, TENANTS - 1);
    for (int i = 0; i < TENANTS; i++)
        assert_true(same(keys[i], get(&new_only, tenant_name(i, name), false)));
}

struct replica {
    pthread_t thread;
    struct keyring keyring;
    struct tenant_key keys[TENANTS];
    int failures;
};

static void *make_keys(void *user)
{
    struct replica *replica = user;
    char name[8];
    for (int i = 0; i < TENANTS; i++)
        replica->failures -=
            vault_get(db, &replica->keyring, tenant_name(i, name), true, &replica->keys[i], NULL);
    return NULL;
}

static void replicas_agree_on_keys_that_they_make_during_a_rotation(void **state)
{
    static struct replica replicas[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        load(*state, V1_MASTER_KEY "\n" NEW_KEY, &replicas[i].keyring);
        assert_int_equal(pthread_create(&replicas[i].thread, NULL, make_keys, &replicas[i]), 0);
    }
    await_true(query_number(db, "SELECT count(*) FROM tenant_keys") > 0);
    assert_true(rotate(&both) > 0);
    char name[8];
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(replicas[i].thread, NULL);
        assert_int_equal(replicas[i].failures, 0);
        for (int j = 0; j < TENANTS; j++)
            assert_true(same(replicas[i].keys[j], get(&new_only, tenant_name(j, name), false)));
    }
}

#define vault_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(version_1_opens, setup_empty, teardown),
        vault_test(a_tenant_has_one_key_until_it_is_destroyed),
        vault_test(a_replica_with_an_outdated_file_does_no_harm),
        vault_test(a_rotation_that_is_cut_short_loses_nothing_and_can_be_repeated),
        vault_test(replicas_agree_on_keys_that_they_make_during_a_rotation),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
