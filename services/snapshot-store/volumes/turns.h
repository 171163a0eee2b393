/* Changes to a volume queue here, in order, before they take a connection to Postgres. Waiting for
 * the volume's row there, those of one busy volume would take every connection. */
#pragma once

#include "common/base/list.h"
#include "services/snapshot-store/store.h"

struct turns *turns_new(void);
void turns_free(struct turns *turns);

struct turn {
    pd_list link;
    struct turns *turns;
    int64_t volume;
};

/* Fails with UNAVAILABLE if the wait is too long. Either way, end the turn. */
int turn_await(struct turn *turn, struct turns *turns, int64_t volume, pd_error *err);
void turn_end(struct turn *turn);

/* Those that have not ended, whether they wait or not. */
size_t turns_count(struct turns *turns);
