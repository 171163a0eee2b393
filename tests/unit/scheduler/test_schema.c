/* The fixture is a dump of a fleet that ran on the first version of the tables. Every later release
 * must open it, so it never changes. */
#include "common/db/migrate.h"
#include "services/scheduler/auth/seal.h"
#include "services/scheduler/store/hosts.h"
#include "services/scheduler/store/keys.h"
#include "services/scheduler/store/sandboxes.h"
#include "services/scheduler/store/snapshots.h"
#include "tests/unit/db/postgres.h"
#include "tests/unit/scheduler/samples.h"

#define SECRET "073b511a760137e8e06dca595ab8af9f127a79f2ebaed933be711a0f2d581db5"
#define PAUSED_ID "g4i489crj9qjpidppmtp"

extern const pd_db_schema first_schema, scheduler_schema;

static int read_paused(pd_db_transaction *transaction, void *secret, pd_error *err)
{
    struct sandbox sandbox;
    assert_ok(sandboxes_lock(transaction, PAUSED_ID, &sandbox, &arena, err), err);
    assert_int_equal(sandbox.state, SANDBOX_PAUSED);
    assert_true(shape_equal(sandbox.shape, DEFAULT_SHAPE));
    assert_true(sandbox.lifecycle->ephemeral);
    const environment *variables = unseal_environment(secret, &sandbox, &arena, err);
    assert_non_null(variables);
    assert_string_equal(pd_string_map_get(PD_STRING_MAP(variables, env), "COLOUR"), "green");
    assert_null(unseal_environment(&(struct secret){0}, &sandbox, &arena, NULL));

    struct snapshot named;
    assert_ok(snapshots_lock(transaction, sandbox.tenant_id, "first", &named, &arena, err), err);
    assert_string_equal(named.data_id, sandbox.pause_snapshot_id);

    Paddock__V1__Key **keys;
    size_t count;
    assert_ok(keys_list(transaction, sandbox.tenant_id, false, &(pd_page){10}, &keys, &count,
                        &arena, err),
              err);
    assert_int_equal(count, 1);
    assert_string_equal(keys[0]->name, "bootstrap");
    return 0;
}

static void the_first_version_opens(void **state)
{
    pd_auto(pd_db) pd_db *db = postgres_pool(1, 60000, 60000);
    pd_error err;
    const pd_db_schema dump = {scheduler_schema.service, first_schema.migrations, 1};
    assert_ok(pd_db_migrate(db, &dump, &err), &err);
    assert_ok(pd_db_migrate(db, &scheduler_schema, &err), &err);

    struct secret secret;
    assert_ok(secret_load(scratch_write(*state, "secret", SECRET, &arena), &secret, &err), &err);
    assert_ok(pd_db_transact(db, read_paused, &secret, &err), &err);
    struct host_list hosts;
    assert_ok(hosts_list(db, NULL, &hosts, &arena, &err), &err);
    assert_int_equal(hosts.count, 1);
    assert_string_equal(hosts.items[0].report->runtime, "qemu-emulated");
    samples_teardown(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test_in_scratch(the_first_version_opens)};
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
