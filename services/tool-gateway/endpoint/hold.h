/* Private to endpoint/: a call that waits for an approval. It holds no thread meanwhile, and is
 * only in memory, so no restart can send it. */
#pragma once

#include "common/message/approval.h"
#include "services/tool-gateway/endpoint/job.h"

struct hold;

/* For a step: asks for the approval, and sets the job's hold. `then` runs when it has been decided,
 * or the sandbox has stopped waiting. */
int hold_open(job *owner, const Paddock__V1__Tool *tool, const json_t *arguments,
              const pd_tool_verdict *verdict, job_step *then, pd_error *err);

const char *hold_id(const struct hold *self);

/* For `then`: NULL if the call may go, and otherwise why not. */
const char *hold_refusal(const struct hold *self);

/* For `then`: tells the governor what became of the call. */
void hold_close(struct hold *self, Paddock__V1__ApprovalState state, const char *detail);

/* On the loop. The first polls the governor until the second, which accepts NULL. */
void hold_watch(struct hold *self);
void hold_stop(struct hold *self);
