#include "services/host-worker/runtime/qemu/qmp.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

struct qmp {
    const vmm_link *link;
    int fd;
    pd_buffer input;
    bool resumed;
    enum { MIGRATION_UNFINISHED, MIGRATION_COMPLETED, MIGRATION_FAILED } migration;
};

static void note_event(qmp *monitor, const json_t *message)
{
    const char *event = json_string_value(json_object_get(message, "event"));
    const char *status =
        json_string_value(json_object_get(json_object_get(message, "data"), "status"));
    if (pd_text_equal(event, "RESUME"))
        monitor->resumed = true;
    if (pd_text_equal(event, "MIGRATION") && pd_text_equal(status, "completed"))
        monitor->migration = MIGRATION_COMPLETED;
    if (pd_text_equal(event, "MIGRATION") && pd_text_equal(status, "failed"))
        monitor->migration = MIGRATION_FAILED;
}

static json_t *receive(qmp *monitor, pd_error *err)
{
    pd_buffer *input = &monitor->input;
    const uint8_t *end;
    while (!input->length || !(end = memchr(input->data, '\n', input->length)))
        if (link_receive(monitor->link, monitor->fd, input, QMP_MAX_MESSAGE, err) < 0)
            return NULL;
    size_t length = (size_t)(end - input->data) + 1;
    json_auto_t *message = json_loadb((const char *)input->data, length, 0, NULL);
    pd_buffer_consume(input, length);
    if (!json_is_object(message)) {
        pd_error_set(err, PD_INTERNAL, "", "QEMU's monitor sent something that is not QMP");
        return NULL;
    }
    note_event(monitor, message);
    return pd_take(message);
}

int qmp_execute(qmp *monitor, const char *command, const char *arguments, int passed_fd,
                pd_error *err)
{
    /* QEMU reads a byte with each turn of its loop, so none is sent that can be left out. */
    pd_autofree char *text =
        arguments ? pd_format("{\"execute\":\"%s\",\"arguments\":%s}\n", command, arguments)
                  : pd_format("{\"execute\":\"%s\"}\n", command);
    if (link_send(monitor->link, monitor->fd, text, strlen(text), passed_fd, err) < 0)
        return -1;
    for (;;) {
        json_auto_t *message = receive(monitor, err);
        if (!message)
            return -1;
        if (json_object_get(message, "return"))
            return 0;
        const json_t *failure = json_object_get(message, "error");
        const char *cause = json_string_value(json_object_get(failure, "desc"));
        if (failure)
            return pd_fail(err, PD_INTERNAL, "QEMU refused %s: %.300s", command,
                           cause ? cause : "it gave no reason");
    }
}

int qmp_await_resume(qmp *monitor, pd_error *err)
{
    while (!monitor->resumed) {
        json_auto_t *message = receive(monitor, err);
        if (!message)
            return -1;
    }
    return 0;
}

int qmp_await_migration(qmp *monitor, pd_error *err)
{
    while (monitor->migration == MIGRATION_UNFINISHED) {
        json_auto_t *message = receive(monitor, err);
        if (!message)
            return -1;
    }
    if (monitor->migration == MIGRATION_FAILED)
        return pd_fail(err, PD_INTERNAL, "QEMU's migration failed");
    return 0;
}

static int await_greeting(qmp *monitor, pd_error *err)
{
    /* What QEMU still owed to a connection that gave up may come first. */
    for (;;) {
        json_auto_t *message = receive(monitor, err);
        if (!message)
            return -1;
        if (json_object_get(message, "QMP"))
            return 0;
    }
}

qmp *qmp_open(const vmm_link *link, int fd, pd_error *err)
{
    pd_auto(qmp) qmp *monitor = pd_new(qmp);
    monitor->link = link;
    monitor->fd = fd;
    if (await_greeting(monitor, err) < 0 ||
        qmp_execute(monitor, "qmp_capabilities", NULL, -1, err) < 0)
        return NULL;
    return pd_take(monitor);
}

void qmp_close(qmp *monitor)
{
    pd_close(&monitor->fd);
    pd_buffer_done(&monitor->input);
    free(monitor);
}
