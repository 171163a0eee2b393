#include "services/governor/audit/export.h"

#include "common/audit/lines.h"
#include "services/governor/audit/reading.h"
#include "services/governor/audit/rows.h"

enum { PAGE_ROWS = 1000, PAGE_BYTES = 2 << 20 };

static int write_heading(pd_db *db, struct audit_export *export, pd_buffer *out, pd_error *err)
{
    pd_audit_mark start = pd_audit_origin(export->tenant_id);
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (export->after) {
        if (pd_db_run(
                db,
                PD_SQL("SELECT hash FROM audit_records WHERE tenant_id = $1 AND position = $2",
                       pd_db_text(export->tenant_id), pd_db_int(export->after)),
                &arena, &rows, err) < 0)
            return -1;
        if (rows.count == 0)
            return audit_fail_not_found((uint64_t) export->after, err);
        start = (pd_audit_mark){export->after, pd_audit_hash_of_text(pd_db_next_text(&rows))};
    }
    pd_audit_write_heading(out, export->tenant_id, &start);
    export->begun = true;
    export->reached = export->after;
    return 0;
}

static int write_row(struct audit_export *export, pd_db_rows *rows, pd_buffer *out, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct audit_row row = audit_next_row(rows, &arena);
    const char *salt = pd_db_next_text(rows);
    const char *event = pd_db_next_text(rows);
    if (row.first_position && row.first_position <= export->reached)
        return pd_fail(err, PD_ABORTED, "records expired while they were exported; start again");
    export->reached = row.link.position;
    if (row.first_position) {
        pd_audit_write_statement(out, PD_AUDIT_EXPIRED, row.statement);
        return 0;
    }
    pd_audit_write_record(out, &row.link, row.hash, salt, event);
    if (row.statement) {
        pd_audit_write_statement(out, PD_AUDIT_CHECKPOINT, row.statement);
        export->checkpoint_count++;
    }
    return 0;
}

static int write_rows(pd_db *db, struct audit_export *export, pd_buffer *out, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL("SELECT " AUDIT_ROW_COLUMNS ", salt, event FROM (SELECT *,"
                         " sum(coalesce(octet_length(event), 0)) OVER (ORDER BY position) AS bytes"
                         " FROM (SELECT * FROM audit_records WHERE tenant_id = $1 AND position > $2"
                         " ORDER BY position LIMIT $3) next) weighed"
                         " WHERE bytes <= $4 ORDER BY position",
                         pd_db_text(export->tenant_id), pd_db_int(export->reached),
                         pd_db_int(PAGE_ROWS), pd_db_int(PAGE_BYTES)),
                  &arena, &rows, err) < 0)
        return -1;
    for (size_t i = 0; i < rows.count; i++)
        if (write_row(export, &rows, out, err) < 0)
            return -1;
    return 0;
}

static int write_seal(const pd_audit_keys *keys, struct audit_export *export, pd_audit_mark end,
                      int64_t now_us, pd_buffer *out, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const pd_audit_statement seal = {.claim = PD_AUDIT_SEAL,
                                     .tenant_id = export->tenant_id,
                                     .time = pd_audit_time(now_us, &arena),
                                     .start.position = export->after,
                                     .end = end,
                                     .checkpoint_count = export->checkpoint_count};
    const char *token = pd_audit_sign(keys, &seal, &arena, err);
    if (!token)
        return -1;
    pd_audit_write_statement(out, PD_AUDIT_SEAL, token);
    export->sealed = true;
    return 0;
}

/* The seal's end is read after the last record, so every purge that the export has met is within
 * it. If rows are missing from the end, it names an end that the export does not reach. */
int audit_export_page(pd_db *db, const pd_audit_keys *keys, struct audit_export *export,
                      int64_t now_us, pd_buffer *out, pd_error *err)
{
    pd_audit_mark end;
    if ((!export->begun && write_heading(db, export, out, err) < 0) ||
        audit_read_end(db, export->tenant_id, &end, err) < 0)
        return -1;
    int64_t before = export->reached;
    if (write_rows(db, export, out, err) < 0 ||
        (export->reached != before && audit_read_end(db, export->tenant_id, &end, err) < 0))
        return -1;
    if (export->reached != before && export->reached != end.position)
        return 0;
    return write_seal(keys, export, end, now_us, out, err);
}
