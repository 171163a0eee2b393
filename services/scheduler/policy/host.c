#include "services/scheduler/policy/host.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/bus/bus.h"
#include "common/platform/labels.h"

#define MAX_ADDRESS_BYTES 261
#define MAX_NAME_BYTES 63
#define MAX_REASON_BYTES 1024
#define MAX_HOST_MEMORY_MIB (UINT64_C(1) << 32)

bool host_is_ready(const struct host *host, int64_t now)
{
    return now - host->heartbeat_time < HOST_READY_WINDOW;
}

struct host *hosts_sorted(struct host_list hosts, int (*compare)(const void *, const void *),
                          pd_arena *arena)
{
    struct host *copy = pd_arena_array(arena, hosts.count, sizeof *copy);
    for (size_t i = 0; i < hosts.count; i++)
        copy[i] = hosts.items[i];
    qsort(copy, hosts.count, sizeof *copy, compare);
    return copy;
}

bool host_subject_is_shared(const char *subject)
{
    const char *id = pd_text_after(subject, PD_SUBJECT_HOST_PREFIX);
    return id && pd_text_equal(strchr(id, '.'), PD_SUBJECT_JOINED_SUFFIX);
}

int host_check_new_id(const char *id, pd_error *err)
{
    const char *number = pd_text_after(id, "host-");
    if (!pd_text_is_name(id, PD_MAX_HOST_ID))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "'%.80s' is no name for a host; use 1 to %d lower-case letters, digits and "
                       "hyphens, with no hyphen at either end",
                       id, PD_MAX_HOST_ID);
    if (number && pd_parse_unsigned(number, UINT64_MAX, &(uint64_t){0}, NULL) == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "names like %s are kept for the hosts of 'paddock up'; choose another", id);
    return 0;
}

static const char *id_in_subject(const char *subject, pd_arena *arena)
{
    const char *start = pd_text_after(subject, PD_SUBJECT_HOST_PREFIX);
    const char *end = start ? strchr(start, '.') : NULL;
    if (!pd_text_equal(end, PD_SUBJECT_HEARTBEAT_SUFFIX) && !host_subject_is_shared(subject))
        return NULL;
    const char *id = pd_arena_copy(arena, start, (size_t)(end - start));
    return pd_text_is_name(id, PD_MAX_HOST_ID) ? id : NULL;
}

static bool is_address(const char *text)
{
    static const char allowed[] = PD_LETTERS_AND_DIGITS ".-_:[]";
    const char *colon = strrchr(text, ':');
    uint64_t port;
    return colon && colon > text && strlen(text) <= MAX_ADDRESS_BYTES &&
           text[strspn(text, allowed)] == '\0' &&
           pd_parse_unsigned(colon + 1, UINT16_MAX, &port, NULL) == 0;
}

static size_t size_without_sandboxes(host_report report)
{
    report.n_sandboxes = 0;
    return protobuf_c_message_get_packed_size(&report.base);
}

/* Every placement reads these from JSON, so one host's excess would stop them all. */
static int check_offer(const host_report *report, pd_error *err)
{
    if (size_without_sandboxes(*report) > MAX_HOST_DESCRIPTION)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "its templates, VMMs and pools take more than %zu KiB to describe",
                       (size_t)(MAX_HOST_DESCRIPTION / PD_KIB));
    if (report->n_platforms > MAX_HOST_PLATFORMS || report->n_pools > MAX_HOST_POOLS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "it has more than %d VMMs or %d pools",
                       MAX_HOST_PLATFORMS, MAX_HOST_POOLS);
    for (size_t i = 0; i < report->n_platforms; i++)
        if (report->platforms[i]->n_cpu_features > MAX_HOST_FEATURES)
            return pd_fail(err, PD_INVALID_ARGUMENT, "it has more than %d CPU features",
                           MAX_HOST_FEATURES);
    return pd_host_labels_check(PD_STRING_MAP(report, labels), err);
}

static int check_report(const host_report *report, pd_error *err)
{
    if (!is_address(report->address))
        return pd_fail(err, PD_INVALID_ARGUMENT, "its address '%.64s' is not HOST:PORT",
                       report->address);
    if (*report->egress_address && !is_address(report->egress_address))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "its egress-gateway's address '%.64s' is not HOST:PORT",
                       report->egress_address);
    if (!pd_text_is_name(report->runtime, MAX_NAME_BYTES) ||
        strlen(report->runtime_reason) > MAX_REASON_BYTES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "its runtime is malformed");
    if (report->memory_mib > MAX_HOST_MEMORY_MIB)
        return pd_fail(err, PD_INVALID_ARGUMENT, "it claims more memory than a machine has");
    if (report->n_templates > MAX_HOST_TEMPLATES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "it has more than %d templates",
                       MAX_HOST_TEMPLATES);
    for (size_t i = 0; i < report->n_templates; i++)
        if (strlen(report->templates[i]->name) > MAX_NAME_BYTES)
            return pd_fail(err, PD_INVALID_ARGUMENT, "a template's name has more than %d bytes",
                           MAX_NAME_BYTES);
    return check_offer(report, err);
}

int host_parse_heartbeat(const char *subject, const void *data, size_t length, const char **id,
                         host_report **report, pd_arena *arena, pd_error *err)
{
    *id = id_in_subject(subject, arena);
    if (!*id)
        return pd_fail(err, PD_INVALID_ARGUMENT, "its subject names no host");
    if (pd_message_decode(&paddock__internal__v1__heartbeat__descriptor, data, length, arena,
                          report, err) < 0)
        return -1;
    return check_report(*report, err);
}
