#include "services/host-worker/floor/orders.h"

#include <stdio.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/bulk/bulk.h"
#include "common/json/json.h"
#include "paddock/v1/files.methods.h"
#include "services/host-worker/floor/herd.h"

enum { MAX_VMS = 1000 };

typedef struct order {
    const bare_job *job;
    herd **running;
    const json_t *request;
    pd_arena *arena;
    json_t *reply;
    int64_t elapsed_us;
} order;

static json_int_t number(const order *given, const char *name)
{
    return json_integer_value(json_object_get(given->request, name));
}

/* Empty if there is none. */
static const char *text_of(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "";
}

/* NULL if the order has none. */
static const char **command_of(const order *given)
{
    const json_t *words = json_object_get(given->request, "argv");
    size_t count = json_array_size(words);
    const char **argv = count ? pd_arena_array(given->arena, count + 1, sizeof *argv) : NULL;
    for (size_t i = 0; i < count; i++)
        argv[i] = text_of(json_array_get(words, i));
    return argv;
}

static bare_vm *first_vm(const order *given)
{
    return herd_member(*given->running, 0);
}

static int start(order *given, pd_error *err)
{
    json_int_t count = number(given, "count"), at_once = number(given, "atOnce");
    if (count < 1 || count > MAX_VMS || at_once < 1 || at_once > count)
        return pd_fail(err, PD_INVALID_ARGUMENT, "count is 1 to %d, and atOnce 1 to that", MAX_VMS);
    herd_plan plan = {(size_t)count, (size_t)at_once, command_of(given)};
    if (!(*given->running = herd_start(given->job, &plan, &given->elapsed_us, err)))
        return -1;
    json_t *pids = json_array();
    for (size_t i = 0; i < plan.count; i++)
        json_array_append_new(pids, json_integer(herd_member(*given->running, i)->pid));
    json_object_set_new(given->reply, "pids", pids);
    return 0;
}

static int run(order *given, pd_error *err)
{
    const char **argv = command_of(given);
    if (!argv)
        return pd_fail(err, PD_INVALID_ARGUMENT, "argv is empty");
    command_result result;
    int64_t start_us = pd_monotonic_us();
    if (run_in_bare(first_vm(given), argv, &result, err) < 0)
        return -1;
    given->elapsed_us = pd_monotonic_us() - start_us;
    json_object_set_new(given->reply, "output", pd_json_text(result.output, strlen(result.output)));
    return 0;
}

static int check_session(void *guest, pd_error *err)
{
    return session_check(guest, err);
}

static int transfer(order *given, const pd_method *method,
                    int (*move)(pd_stream *, const pd_bulk *, pd_error *), pd_error *err)
{
    session *guest = first_vm(given)->guest;
    pd_bulk job = {"", text_of(json_object_get(given->request, "path")),
                   (uint64_t)PD_MAX(number(given, "bytes"), 1), check_session, guest};
    int64_t start_us = pd_monotonic_us();
    int result = move(session_open(guest, method), &job, err);
    given->elapsed_us = pd_monotonic_us() - start_us;
    return result;
}

static int write_file(order *given, pd_error *err)
{
    return transfer(given, &pd_method_write_file, pd_bulk_write, err);
}

static int read_file(order *given, pd_error *err)
{
    return transfer(given, &pd_method_read_file, pd_bulk_read, err);
}

static int save(order *given, pd_error *err)
{
    int64_t bytes;
    if (bare_save(first_vm(given), &given->elapsed_us, &bytes, err) < 0)
        return -1;
    json_object_set_new(given->reply, "bytes", json_integer(bytes));
    return 0;
}

static int end(order *given, pd_error *err)
{
    herd_free(pd_take(*given->running));
    return copies_reset_disk(given->job->files, err);
}

static int carry_out(order *given, pd_error *err)
{
    static const struct {
        const char *verb;
        int (*act)(order *given, pd_error *err);
    } actions[] = {{"start", start},    {"run", run},   {"write", write_file},
                   {"read", read_file}, {"save", save}, {"end", end}};
    const char *verb = text_of(json_object_get(given->request, "do"));
    for (size_t i = 0; i < PD_COUNT(actions); i++) {
        if (!pd_text_equal(verb, actions[i].verb))
            continue;
        if ((actions[i].act == start) == (*given->running != NULL))
            return pd_fail(err, PD_FAILED_PRECONDITION, "cannot %s while %s", verb,
                           *given->running ? "VMs run" : "no VM runs");
        return actions[i].act(given, err);
    }
    return pd_fail(err, PD_INVALID_ARGUMENT, "there is no order '%s'; see --help", verb);
}

static void answer(const json_t *reply)
{
    json_dumpf(reply, stdout, JSON_COMPACT);
    putchar('\n');
}

static void greet(const launch_host *host)
{
    pd_vmm_version version = host->vmm.program.version;
    pd_auto(json_t) json_t *greeting =
        json_pack("{s:o}", "vmmVersion",
                  json_sprintf("%u.%u.%u", version.major, version.minor, version.patch));
    answer(greeting);
}

int orders_serve(const bare_job *job, pd_error *err)
{
    pd_auto(herd) herd *running = NULL;
    pd_autofree char *line = NULL;
    size_t capacity = 0;
    greet(job->host);
    for (ssize_t length; (length = getline(&line, &capacity, stdin)) > 0;) {
        pd_autoarena pd_arena arena = {0};
        pd_auto(json_t) json_t *request = NULL;
        pd_auto(json_t) json_t *reply = json_object();
        if (pd_json_parse(line, (size_t)length, &request, err) < 0)
            return -1;
        order given = {job, &running, request, &arena, reply};
        if (carry_out(&given, err) < 0)
            return -1;
        json_object_set_new(reply, "microseconds", json_integer(given.elapsed_us));
        answer(reply);
    }
    return 0;
}
