/* Running builds. A build that has not ended and has no living job is taken by any replica with a
 * thread to spare. After a replica's death it therefore runs again, and the cache holds its
 * finished steps. */
#pragma once

#include "paddock/v1/templates.pb-c.h"
#include "services/template-builder/work/job.h"

/* A ticker's chore, whose `user` is a builder: starts as many waiting builds as there is room for.
 */
int build_dispatch(void *user, pd_error *err);

/* Takes the job, whose key is the build's. `recipe` may be NULL. Otherwise it is copied and used in
 * place of the stored one, which lacks credentials. */
void build_submit(struct job *job, const char *build_id, const Paddock__V1__Recipe *recipe);
