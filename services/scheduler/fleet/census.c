#include "services/scheduler/fleet/census.h"

#include "common/base/clock.h"
#include "common/base/metrics.h"
#include "services/scheduler/policy/host.h"

#define INTERVAL_MS 5000

static pd_metric hosts = {
    "paddock_fleet_hosts", PD_GAUGE, "Hosts, by whether they send heartbeats.", {"host_state"}};
static pd_metric sandboxes = {
    "paddock_fleet_sandboxes", PD_GAUGE, "Sandboxes that have a VM on such hosts.", {"host_state"}};
static pd_metric memory = {
    "paddock_fleet_memory_bytes", PD_GAUGE, "The memory that such hosts offer.", {"host_state"}};
static pd_metric memory_used = {"paddock_fleet_memory_used_bytes",
                                PD_GAUGE,
                                "The memory that their sandboxes were promised.",
                                {"host_state"}};
static pd_metric operations = {"paddock_fleet_operations", PD_GAUGE,
                               "Sandboxes that are being started, saved or moved."};
static pd_metric unsent = {"paddock_fleet_unsent_events", PD_GAUGE,
                           "Events that wait in Postgres for NATS, counted up to 100,000."};

static int count_hosts(pd_db *db, pd_arena *arena, pd_error *err)
{
    static const char sql[] =
        "SELECT label, count(id), coalesce(sum(sandbox_count), 0)::bigint,"
        "  coalesce(sum((report->>'memoryMib')::numeric), 0)::bigint,"
        "  coalesce(sum(memory_used_mib), 0)::bigint "
        "FROM (VALUES ('ready', true), ('silent', false)) states (label, heard) "
        "LEFT JOIN hosts ON heard = (heartbeat_time > $1) GROUP BY label";
    pd_db_rows rows;
    if (pd_db_run(db, PD_SQL(sql, pd_db_time(pd_wall_us() - HOST_READY_WINDOW)), arena, &rows,
                  err) < 0)
        return -1;
    for (size_t i = 0; i < rows.count; i++) {
        const char *const *state = PD_LABELS(pd_db_next_text(&rows));
        pd_metric_set(&hosts, state, (double)pd_db_next_int(&rows));
        pd_metric_set(&sandboxes, state, (double)pd_db_next_int(&rows));
        pd_metric_set(&memory, state, (double)pd_db_next_int(&rows) * PD_MIB);
        pd_metric_set(&memory_used, state, (double)pd_db_next_int(&rows) * PD_MIB);
    }
    return 0;
}

/* Nothing here reads a row for each sandbox. */
static int take_census(void *db, pd_error *err)
{
    static const char sql[] = "SELECT (SELECT count(*) FROM sandboxes WHERE operation IS NOT NULL),"
                              " (SELECT count(*) FROM (SELECT FROM outbox LIMIT 100000) first)";
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (count_hosts(db, &arena, err) < 0 ||
        pd_db_run(db, PD_SQL_PLAIN(sql), &arena, &rows, err) < 0)
        return -1;
    pd_metric_set(&operations, NULL, (double)pd_db_next_int(&rows));
    pd_metric_set(&unsent, NULL, (double)pd_db_next_int(&rows));
    return 0;
}

pd_ticker *census_start(pd_db *db)
{
    return pd_ticker_start("census", INTERVAL_MS, take_census, db);
}
