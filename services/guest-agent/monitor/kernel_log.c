#include "services/guest-agent/monitor/kernel_log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#include "services/guest-agent/monitor/outbox.h"
#include "services/guest-agent/monitor/redact.h"

enum { RECORDS_PER_TURN = 64, MAX_RECORD = 8192 };

static struct {
    struct agent *agent;
    int fd;
} reader;

static Paddock__V1__SandboxLogLevel level_of(long priority)
{
    if (priority <= LOG_ERR)
        return PD_LOG_ENTRY_LEVEL(ERROR);
    if (priority == LOG_WARNING)
        return PD_LOG_ENTRY_LEVEL(WARN);
    return priority == LOG_DEBUG ? PD_LOG_ENTRY_LEVEL(DEBUG) : PD_LOG_ENTRY_LEVEL(INFO);
}

/* The kernel writes unusual bytes as \xNN, in which a value would not be recognized. */
static size_t unescape(char *text)
{
    size_t length = 0;
    for (const char *at = text; *at && *at != '\n'; length++) {
        bool escaped = at[0] == '\\' && at[1] == 'x' && at[2] && at[3];
        text[length] = *at;
        if (escaped)
            text[length] = (char)strtol((char[]){at[2], at[3], '\0'}, NULL, 16);
        at += escaped ? 4 : 1;
    }
    return length;
}

/* "priority,number,time,flags;text", and then lines of detail. */
static void log_record(char *record)
{
    char *text = strchr(record, ';');
    if (!text || !outbox_admit(reader.agent->outbox, PD_LOG_ENTRY_SOURCE(KERNEL), 1))
        return;
    pd_autoarena pd_arena arena = {0};
    const ActivateRequest *sandbox = reader.agent->defaults->given;
    const pd_string_map environments[] = {PD_STRING_MAP(sandbox, env),
                                          PD_STRING_MAP(sandbox, template_env)};
    size_t length = unescape(++text);
    char *message = redact(text, length, false, environments, PD_COUNT(environments), &arena);
    outbox_add(reader.agent->outbox,
               pd_log_entry_new(&arena, PD_LOG_ENTRY_SOURCE(KERNEL),
                                level_of(LOG_PRI(strtol(record, NULL, 10))), "message", message));
}

static void read_records(void *user)
{
    (void)user;
    static char record[MAX_RECORD];
    for (int i = 0; i < RECORDS_PER_TURN; i++) {
        ssize_t length = read(reader.fd, record, sizeof record - 1);
        if (length < 0 && errno != EPIPE) /* which says that some were overwritten */
            return;
        record[PD_MAX(length, 0)] = '\0';
        log_record(record);
    }
}

int kernel_log_start(struct agent *agent, pd_error *err)
{
    reader.agent = agent;
    reader.fd = open("/dev/kmsg", O_RDONLY | O_CLOEXEC);
    if (reader.fd < 0 || lseek(reader.fd, 0, SEEK_END) < 0)
        return pd_fail_errno(err, errno, "cannot read the kernel's messages");
    pd_watch *watch = pd_watch_new(agent->loop, reader.fd, read_records, NULL, err);
    if (!watch)
        return -1;
    pd_watch_want(watch, true, false);
    return 0;
}
