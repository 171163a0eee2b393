#include "tests/unit/db/postgres.h"

#include <glob.h>

static void *folder;
static pid_t server;

static pid_t run(const char *program, const char **argv)
{
    pd_autofree char *pattern = pd_format("/usr/lib/postgresql/*/bin/%s", program);
    pd_cleanup(globfree) glob_t found = {0};
    if (glob(pattern, 0, NULL, &found) != 0)
        fail_msg("there is no %s; install the package 'postgresql'", pattern);
    argv[0] = found.gl_pathv[found.gl_pathc - 1];
    return daemon_start(folder, argv, true);
}

void postgres_start(void)
{
    server =
        run("postgres", (const char *[]){"", "-D", "data", "-F", "-k", folder,
                                         "--listen-addresses=", "--deadlock-timeout=50", NULL});
}

void postgres_stop(void)
{
    assert_int_equal(daemon_stop(server, SIGINT), 0);
}

int postgres_setup(void **state)
{
    (void)state;
    assert_int_equal(scratch_setup(&folder), 0);
    pid_t initdb =
        run("initdb", (const char *[]){"", "--no-sync", "--auth=trust", "--username=test",
                                       "--encoding=UTF8", "--locale=C", "data", NULL});
    assert_int_equal(daemon_stop(initdb, 0), 0);
    postgres_start();
    pd_auto(pd_db) pd_db *db = postgres_pool(1, 60000, 60000);
    return query_number(db, "SELECT 1") == 1 ? 0 : -1;
}

int postgres_teardown(void **state)
{
    (void)state;
    postgres_stop();
    return scratch_teardown(&folder);
}

pd_db *postgres_pool(unsigned connections, int64_t wait_ms, int64_t timeout_ms)
{
    pd_autofree char *url = pd_format("postgresql:///postgres?user=test&host=%s", (char *)folder);
    pd_db *db = pd_db_new(&(pd_db_settings){url, connections, wait_ms, timeout_ms}, NULL);
    assert_non_null(db);
    return db;
}

void run_sql(pd_db *db, const char *sql)
{
    pd_error err;
    assert_ok(pd_db_run(db, PD_SQL_PLAIN(sql), NULL, NULL, &err), &err);
}

int64_t query_number(pd_db *db, const char *sql)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    pd_error err;
    assert_ok(pd_db_run(db, PD_SQL_PLAIN(sql), &arena, &rows, &err), &err);
    assert_int_equal(rows.count, 1);
    return pd_db_next_int(&rows);
}
