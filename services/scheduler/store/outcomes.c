#include "services/scheduler/store/outcomes.h"

#include "services/scheduler/store/cells.h"

void outcomes_save(pd_db_transaction *transaction, const operation_record *operation)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_queue(transaction, PD_SQL("INSERT INTO outcomes VALUES ($1, $2, now()) "
                                    "ON CONFLICT (id) DO UPDATE SET operation = $2",
                                    pd_db_text(operation->id), message_value(operation, &arena)));
}

int outcomes_find(pd_db_transaction *transaction, const char *id, operation_record **operation,
                  pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_query(
            transaction,
            PD_SQL("SELECT operation FROM outcomes WHERE id = $1 FOR UPDATE", pd_db_text(id)),
            arena, &rows, err) < 0)
        return -1;
    *operation = NULL;
    return rows.count ? next_message(&rows, &paddock__internal__v1__operation__descriptor,
                                     operation, arena, err)
                      : 0;
}
