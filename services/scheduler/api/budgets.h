/* What budgets ask of the calls that start sandboxes. */
#pragma once

#include "services/scheduler/api/call.h"

/* Gives a new sandbox the budget that its request names, or else that of `source_tree_id`, if that
 * has one. `source_tree_id` is that of the snapshot that it is made from, or NULL. */
int budgets_adopt(pd_db_transaction *transaction, const struct call *call,
                  const Paddock__V1__Budget *own, const char *source_tree_id,
                  struct sandbox *sandbox, pd_error *err);

/* Fails if the sandbox's tree is out of compute time. */
int budgets_admit(pd_db_transaction *transaction, const struct call *call,
                  const struct sandbox *sandbox, pd_error *err);
