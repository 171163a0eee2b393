#include "services/governor/steps.h"

int delete_in_steps(pd_db *db, pd_db_statement step, int64_t size, const atomic_bool *stop,
                    pd_error *err)
{
    for (int64_t deleted = size; deleted == size && !(stop && *stop);) {
        pd_autoarena pd_arena arena = {0};
        pd_db_rows rows;
        if (pd_db_run(db, step, &arena, &rows, err) < 0)
            return -1;
        deleted = pd_db_next_int(&rows);
    }
    return 0;
}
