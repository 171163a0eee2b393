#include "services/egress-gateway/supervisor/log/printout.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "services/egress-gateway/supervisor/allowance.h"

/* A burst has room for a sanitizer's report. */
enum { MAX_LINE = 1500, LINE_BURST = 500, LINE_COST_US = 200000, LAST_READS = 64 };

struct printout {
    int fd;
    pd_watch *watch;
    const char *tenant_id;
    allowance lines;
    uint64_t skipped;
    size_t length;
    char line[MAX_LINE + 1];
};

/* Its own records are "<time> <level> <program>: <text>". Anything else is a crash's last words. */
static const char *split_record(const char *line, pd_log_level *level)
{
    const char *space = strchr(line, ' ');
    for (*level = PD_LOG_DEBUG; space && *level <= PD_LOG_ERROR; ++*level) {
        const char *rest = pd_text_after(space + 1, pd_log_level_name(*level));
        const char *colon = rest && *rest == ' ' ? strstr(rest, ": ") : NULL;
        if (colon)
            return colon + 2;
    }
    *level = PD_LOG_ERROR;
    return line;
}

static void note_skipped(printout *self)
{
    if (self->skipped)
        pd_log_warn("the proxy of tenant %s prints too much; %ju lines were left out",
                    self->tenant_id, (uintmax_t)self->skipped);
    self->skipped = 0;
}

static void end_line(printout *self)
{
    if (self->length == 0)
        return;
    self->line[self->length] = '\0';
    self->length = 0;
    if (!allowance_take(&self->lines, pd_monotonic_us())) {
        self->skipped++;
        return;
    }
    note_skipped(self);
    pd_log_level level;
    const char *text = split_record(self->line, &level);
    pd_log(level, "the proxy of tenant %s: %s", self->tenant_id, text);
}

/* Returns whether there may be more. */
static bool read_some(printout *self)
{
    char bytes[4096];
    ssize_t count = read(self->fd, bytes, sizeof bytes);
    if (count == 0 || (count < 0 && errno != EAGAIN))
        pd_watch_want(self->watch, false, false);
    for (ssize_t i = 0; i < count; i++) {
        if (bytes[i] == '\n')
            end_line(self);
        else if (self->length < MAX_LINE)
            self->line[self->length++] = bytes[i];
    }
    return count > 0;
}

static void wake(void *user)
{
    read_some(user);
}

printout *printout_new(pd_loop *loop, int fd, const char *tenant_id, pd_error *err)
{
    pd_autofree printout *self = pd_new(printout);
    *self = (printout){fd, .tenant_id = tenant_id, .lines = {LINE_COST_US, LINE_BURST}};
    if (!(self->watch = pd_watch_new(loop, fd, wake, self, err))) {
        pd_close(&self->fd);
        return NULL;
    }
    pd_watch_want(self->watch, true, false);
    return pd_take(self);
}

void printout_free(printout *self)
{
    if (!self)
        return;
    for (int i = 0; i < LAST_READS && read_some(self); i++)
        continue;
    end_line(self);
    note_skipped(self);
    pd_watch_free(self->watch);
    pd_close(&self->fd);
    free(self);
}
