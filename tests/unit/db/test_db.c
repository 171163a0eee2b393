#include <pthread.h>

#include "common/db/migrate.h"
#include "tests/unit/db/postgres.h"

#define PATIENT 60000
#define with_database(test) cmocka_unit_test_setup_teardown(test, open_pool, close_pool)

static int open_pool(void **state)
{
    pd_db *db = *state = postgres_pool(4, PATIENT, PATIENT);
    return pd_db_run(db, PD_SQL_PLAIN("CREATE TABLE numbers (n bigint PRIMARY KEY)"), NULL, NULL,
                     NULL);
}

static int close_pool(void **state)
{
    pd_auto(pd_db) pd_db *db = *state;
    return pd_db_run(db, PD_SQL_PLAIN("DROP TABLE numbers"), NULL, NULL, NULL);
}

static void queue_insert(pd_db_transaction *transaction, int64_t number)
{
    pd_db_queue(transaction, PD_SQL("INSERT INTO numbers VALUES ($1)", pd_db_int(number)));
}

static int64_t count_numbers(pd_db *db)
{
    return query_number(db, "SELECT count(*) FROM numbers");
}

static void values_come_back_unchanged(void **state)
{
    static const char text[] = "'); DROP TABLE numbers; -- \\ $1 \xc3\xa9";
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    pd_error err;
    assert_ok(pd_db_run(*state,
                        PD_SQL("SELECT $1, $2, $3, $4, $5, -2::int2, -3::int4, $6, $7, $8, "
                               "$7 = '2023-11-14 22:13:20.000001Z'",
                               pd_db_text(text), pd_db_text(""), pd_db_text(NULL),
                               pd_db_bytes("a\0b", 3), pd_db_int(INT64_MIN), pd_db_bool(false),
                               pd_db_time(1700000000000001), pd_db_time(0)),
                        &arena, &rows, &err),
              &err);
    assert_string_equal(pd_db_next_text(&rows), text);
    assert_string_equal(pd_db_next_text(&rows), "");
    assert_null(pd_db_next_text(&rows));
    size_t length;
    assert_memory_equal(pd_db_next_bytes(&rows, &length), "a\0b", 3);
    assert_int_equal(length, 3);
    assert_int_equal(pd_db_next_int(&rows), INT64_MIN);
    assert_int_equal(pd_db_next_int(&rows), -2);
    assert_int_equal(pd_db_next_int(&rows), -3);
    assert_false(pd_db_next_bool(&rows));
    assert_int_equal(pd_db_next_time(&rows), 1700000000000001);
    assert_int_equal(pd_db_next_time(&rows), 0);
    assert_true(pd_db_next_bool(&rows));
}

static int insert_two(pd_db_transaction *transaction, void *second, pd_error *err)
{
    queue_insert(transaction, 1);
    queue_insert(transaction, *(int *)second);
    pd_db_queue(transaction, PD_SQL_PLAIN("SELECT 'prepared after the inserts'"));
    return *(int *)second < 0 ? pd_fail(err, PD_OUT_OF_RANGE, "negative") : 0;
}

static void a_transaction_is_all_or_nothing(void **state)
{
    pd_error err;
    assert_int_equal(pd_db_transact(*state, insert_two, &(int){1}, &err), -1);
    assert_int_equal(err.code, PD_ALREADY_EXISTS);
    assert_int_equal(pd_db_transact(*state, insert_two, &(int){-1}, &err), -1);
    assert_int_equal(err.code, PD_OUT_OF_RANGE);
    assert_int_equal(count_numbers(*state), 0);
    assert_ok(pd_db_transact(*state, insert_two, &(int){2}, &err), &err);
    assert_int_equal(count_numbers(*state), 2);
}

static void failures_cost_no_connection_and_no_second_preparation(void **state)
{
    int64_t backend = query_number(*state, "SELECT pg_backend_pid()");
    for (int i = 0; i < 3; i++) {
        assert_int_equal(pd_db_transact(*state, insert_two, &(int){1}, NULL), -1);
        assert_int_equal(pd_db_run(*state, PD_SQL_PLAIN("nonsense"), NULL, NULL, NULL), -1);
    }
    assert_int_equal(query_number(*state, "SELECT pg_backend_pid()"), backend);
    assert_int_equal(
        query_number(*state,
                     "SELECT count(*) FROM pg_prepared_statements WHERE statement LIKE 'INSERT%'"),
        1);
}

struct rival {
    pd_db *db;
    int first, second;
    pthread_barrier_t *both_hold_one;
    int attempts;
    int result;
};

static int lock_two(pd_db_transaction *transaction, void *user, pd_error *err)
{
    static const char lock[] = "SELECT pg_advisory_xact_lock($1)";
    struct rival *rival = user;
    if (pd_db_query(transaction, PD_SQL(lock, pd_db_int(rival->first)), NULL, NULL, err) < 0)
        return -1;
    if (++rival->attempts == 1)
        pthread_barrier_wait(rival->both_hold_one);
    queue_insert(transaction, rival->first);
    pd_db_queue(transaction, PD_SQL(lock, pd_db_int(rival->second)));
    return 0;
}

static void *compete(void *user)
{
    struct rival *rival = user;
    rival->result = pd_db_transact(rival->db, lock_two, rival, NULL);
    return NULL;
}

static void the_loser_of_a_deadlock_runs_again(void **state)
{
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    struct rival one = {*state, 1, 2, &barrier}, other = {*state, 2, 1, &barrier};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, compete, &other), 0);
    compete(&one);
    pthread_join(thread, NULL);
    assert_int_equal(one.result + other.result, 0);
    assert_true(one.attempts + other.attempts > 2);
    assert_int_equal(count_numbers(*state), 2);
}

static int never_serialize(pd_db_transaction *transaction, void *attempts, pd_error *err)
{
    ++*(int *)attempts;
    return pd_db_query(transaction, PD_SQL_PLAIN("DO 'BEGIN RAISE serialization_failure; END'"),
                       NULL, NULL, err);
}

static void retries_end(void **state)
{
    int attempts = 0;
    pd_error err;
    assert_int_equal(pd_db_transact(*state, never_serialize, &attempts, &err), -1);
    assert_int_equal(err.code, PD_ABORTED);
    assert_int_equal(attempts, 8);
}

static void a_slow_statement_is_ended(void **state)
{
    (void)state;
    pd_auto(pd_db) pd_db *db = postgres_pool(1, PATIENT, 200);
    pd_error err;
    assert_int_equal(pd_db_run(db, PD_SQL_PLAIN("SELECT pg_sleep(100)"), NULL, NULL, &err), -1);
    assert_int_equal(err.code, PD_DEADLINE_EXCEEDED);
}

static int use_second_connection(pd_db_transaction *transaction, void *db, pd_error *err)
{
    (void)transaction;
    return pd_db_run(db, PD_SQL_PLAIN("SELECT 1"), NULL, NULL, err);
}

static void the_pool_has_a_limit(void **state)
{
    (void)state;
    pd_auto(pd_db) pd_db *db = postgres_pool(1, 50, PATIENT);
    pd_error err;
    assert_int_equal(pd_db_transact(db, use_second_connection, db, &err), -1);
    assert_contains(err.message, "every connection is busy");
}

static void the_pool_rides_out_a_restart(void **state)
{
    pd_auto(pd_db) pd_db *hasty = postgres_pool(1, 50, PATIENT);
    assert_int_equal(count_numbers(*state), 0);
    postgres_stop();
    pd_error err;
    assert_int_equal(pd_db_run(hasty, PD_SQL_PLAIN("SELECT 1"), NULL, NULL, &err), -1);
    assert_int_equal(err.code, PD_UNAVAILABLE);
    postgres_start();
    assert_int_equal(count_numbers(*state), 0);
    assert_int_equal(count_numbers(hasty), 0);
}

struct outage {
    bool before_commit;
    int attempts;
};

static int meet_outage(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct outage *outage = user;
    queue_insert(transaction, 1);
    if (++outage->attempts == 1) {
        postgres_stop();
        postgres_start();
    }
    return outage->before_commit ? pd_db_query(transaction, PD_SQL_PLAIN("SELECT"), NULL, NULL, err)
                                 : 0;
}

static void a_transaction_is_repeated_only_if_it_cannot_have_committed(void **state)
{
    struct outage unknown = {.before_commit = false}, lost = {.before_commit = true};
    pd_error err;
    assert_int_equal(pd_db_transact(*state, meet_outage, &unknown, &err), -1);
    assert_int_equal(err.code, PD_UNAVAILABLE);
    assert_int_equal(unknown.attempts, 1);
    assert_ok(pd_db_transact(*state, meet_outage, &lost, &err), &err);
    assert_int_equal(lost.attempts, 2);
    assert_int_equal(count_numbers(*state), 1);
}

static const char *const migrations[] = {
    "INSERT INTO numbers VALUES (1); INSERT INTO numbers VALUES (2)",
    "INSERT INTO numbers VALUES (3)",
    "nonsense",
};

static void migrations_apply_once_and_all_or_none(void **state)
{
    pd_error err;
    assert_ok(pd_db_migrate(*state, &(pd_db_schema){"steps", migrations, 1}, &err), &err);
    assert_int_equal(pd_db_migrate(*state, &(pd_db_schema){"steps", migrations, 3}, &err), -1);
    assert_contains(err.message, "migration 3");
    assert_int_equal(count_numbers(*state), 2);
    assert_ok(pd_db_migrate(*state, &(pd_db_schema){"steps", migrations, 2}, &err), &err);
    assert_ok(pd_db_migrate(*state, &(pd_db_schema){"steps", migrations, 2}, &err), &err);
    assert_int_equal(count_numbers(*state), 3);

    assert_int_equal(pd_db_migrate(*state, &(pd_db_schema){"steps", migrations, 1}, &err), -1);
    assert_int_equal(err.code, PD_FAILED_PRECONDITION);
    assert_contains(err.message, "at version 2");
}

static void *migrate_replica(void *db)
{
    static const char *const slow[] = {"SELECT pg_sleep(0.2); INSERT INTO numbers VALUES (1)"};
    return pd_db_migrate(db, &(pd_db_schema){"replicas", slow, 1}, NULL) == 0 ? db : NULL;
}

static void replicas_take_turns_to_migrate(void **state)
{
    pthread_t threads[4];
    for (size_t i = 0; i < PD_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, migrate_replica, *state), 0);
    for (size_t i = 0; i < PD_COUNT(threads); i++) {
        void *succeeded;
        pthread_join(threads[i], &succeeded);
        assert_non_null(succeeded);
    }
    assert_int_equal(count_numbers(*state), 1);
}

static void a_malformed_url_is_refused_without_being_quoted(void **state)
{
    (void)state;
    pd_error err;
    assert_null(pd_db_new(&(pd_db_settings){"postgresql://me:hunter2@[", 1}, &err));
    assert_int_equal(err.code, PD_INVALID_ARGUMENT);
    assert_null(strstr(err.message, "hunter2"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_database(replicas_take_turns_to_migrate),
        with_database(migrations_apply_once_and_all_or_none),
        with_database(values_come_back_unchanged),
        with_database(a_transaction_is_all_or_nothing),
        with_database(failures_cost_no_connection_and_no_second_preparation),
        with_database(the_loser_of_a_deadlock_runs_again),
        with_database(retries_end),
        with_database(the_pool_rides_out_a_restart),
        with_database(a_transaction_is_repeated_only_if_it_cannot_have_committed),
        cmocka_unit_test(a_slow_statement_is_ended),
        cmocka_unit_test(the_pool_has_a_limit),
        cmocka_unit_test(a_malformed_url_is_refused_without_being_quoted),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
