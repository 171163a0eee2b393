#include "services/governor/audit/rows.h"

struct audit_row audit_next_row(pd_db_rows *rows, pd_arena *arena)
{
    struct audit_row row;
    row.link.position = pd_db_next_int(rows);
    row.first_position = pd_db_next_int(rows);
    row.arrive_us = pd_db_next_time(rows);
    row.link.arrive_time = pd_audit_time(row.arrive_us, arena);
    row.link.kind = pd_db_next_text(rows);
    row.link.sandbox_id = pd_db_next_text(rows);
    row.link.digest = pd_db_next_text(rows);
    row.hash = pd_db_next_text(rows);
    row.statement = pd_db_next_text(rows);
    if (row.first_position && !row.statement)
        row.statement = "";
    return row;
}
