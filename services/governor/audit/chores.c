#include "services/governor/audit/chores.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/loop/ticker.h"
#include "services/governor/audit/batch.h"
#include "services/governor/audit/checkpoints.h"
#include "services/governor/audit/deeds.h"
#include "services/governor/audit/removal.h"
#include "services/governor/egress/table.h"

enum { DEED_POLL_MS = 1000 };

struct audit_chores {
    pd_db *db;
    const pd_audit_keys *keys;
    struct audit_upkeep upkeep;
    int64_t start_us;
    pd_ticker *tickers[3];
    atomic_bool stop;
};

static int trim(void *user, pd_error *err)
{
    audit_chores *self = user;
    if (egress_table_adopt(self->db, pd_wall_us(), &self->stop, err) < 0 ||
        audit_finish_erasures(self->db, &self->stop, err) < 0 ||
        batches_forget(self->db, pd_wall_us(), &self->stop, err) < 0)
        return -1;
    return audit_expire(self->db, self->keys, self->upkeep.keep, pd_wall_us(), &self->stop, err);
}

static int add_checkpoints(void *user, pd_error *err)
{
    audit_chores *self = user;
    return checkpoints_add(self->db, self->keys, pd_wall_us(), err);
}

/* While this governor was away, the ends of deeds may have had no way to arrive. */
static int record_overdue(void *user, pd_error *err)
{
    audit_chores *self = user;
    int64_t now_us = pd_wall_us(), before_us = now_us - self->upkeep.patience_ms * 1000;
    return before_us < self->start_us ? 0 : deeds_record_overdue(self->db, before_us, now_us, err);
}

audit_chores *audit_chores_start(pd_db *db, const pd_audit_keys *keys, struct audit_upkeep upkeep)
{
    audit_chores *self = pd_new(audit_chores);
    *self = (audit_chores){db, keys, upkeep, pd_wall_us()};
    self->tickers[0] =
        pd_ticker_start("trimming of audit logs", upkeep.trim_interval_ms, trim, self);
    self->tickers[1] = pd_ticker_start("signing of checkpoints", upkeep.checkpoint_interval_ms,
                                       add_checkpoints, self);
    self->tickers[2] =
        pd_ticker_start_dozing("recording of unfinished calls", DEED_POLL_MS, record_overdue, self);
    return self;
}

void audit_chores_stop(audit_chores *chores)
{
    chores->stop = true;
    for (size_t i = 0; i < PD_COUNT(chores->tickers); i++)
        pd_ticker_stop(chores->tickers[i]);
    free(chores);
}
