/* The suite `e2b`. */
#include <stdlib.h>

#include "cli/bench/suites/suites.h"
#include "common/base/clock.h"
#include "common/base/text.h"

/* The SDK turns to E2B's cloud for each address that is not set, so all are before it is loaded.
 * They come on stdin, where no other user can read the key. */
static const char driver[] =
    "import importlib.metadata, json, os, sys, time\n"
    "def say(**words): print(json.dumps(words), flush=True)\n"
    "try: say(version=importlib.metadata.version('e2b'))\n"
    "except importlib.metadata.PackageNotFoundError: sys.exit(say())\n"
    "for line in sys.stdin:\n"
    "    order = json.loads(line)\n"
    "    os.environ.update(order['variables'])\n"
    "    from e2b import Sandbox\n"
    "    start = time.monotonic_ns()\n"
    "    sandbox = Sandbox.create(metadata=order['labels'])\n"
    "    created = time.monotonic_ns()\n"
    "    sandbox.commands.run('true')\n"
    "    say(create=(created - start) // 1000, total=(time.monotonic_ns() - start) // 1000)\n";

typedef struct sdk {
    partner python;
    series *create, *total;
} sdk;

static json_t *order_for(const bench *b)
{
    const char *url = b->api->url;
    const char *key = pd_text_after(b->api->headers[0].value, "Bearer ");
    const char *authority = pd_text_after(url, "https:") ? getenv("PADDOCK_CA_FILE") : NULL;
    return json_pack("{s:{s:s, s:s, s:s, s:s, s:s, s:s*}, s:{s:s}}", "variables", //
                     "E2B_API_URL", url, "E2B_SANDBOX_URL", url, "E2B_VOLUME_API_URL", url,
                     "E2B_DOMAIN", "paddock.invalid", "E2B_API_KEY", key, "SSL_CERT_FILE",
                     pd_text_empty(authority) ? NULL : authority, "labels", BENCH_LABEL, b->mark);
}

static int create_and_run(bench *b, sdk *e2b, json_t **times, pd_error *err)
{
    if (partner_ask(&e2b->python, order_for(b), times, err) < 0)
        return -1;
    /* E2B's API does not say whether a pool served it. */
    b->pool_taken_us = pd_wall_us();
    return bench_delete_all(b, NULL, err);
}

static int sample(bench *b, const contender *self, pd_error *err)
{
    sdk *e2b = self->user;
    pd_auto(json_t) json_t *times = NULL;
    if (create_and_run(b, e2b, &times, err) < 0)
        return -1;
    *next_sample(e2b->create) = reply_number(times, "create");
    *next_sample(e2b->total) = reply_number(times, "total");
    return 0;
}

static int measure(bench *b, sdk *e2b, pd_error *err)
{
    pd_autofree char *python = find_program("python3");
    const char *argv[] = {python, "-c", driver, NULL};
    pd_auto(json_t) json_t *greeting = NULL;
    if (python && partner_start(&e2b->python, "E2B's SDK", &(launch){argv}, &greeting, err) < 0)
        return -1;
    const char *version = json_string_value(json_object_get(greeting, "version"));
    if (!version) {
        report_note(&b->report, "E2B's SDK is missing: the python3 on PATH needs PyPI's e2b");
        return 0;
    }
    report_note(&b->report, "the SDK is e2b %s for Python", version);
    pd_auto(json_t) json_t *first = NULL;
    if (create_and_run(b, e2b, &first, err) < 0)
        return -1;
    return bench_take_turns(b, &(contender){sample, .user = e2b}, 1, err);
}

int bench_e2b(bench *b, pd_error *err)
{
    report *r = &b->report;
    r->title = "E2B's Python SDK, in a process that has used it before";
    sdk e2b = {.create = report_series(r, "create", UNIT_MICROSECONDS)};
    e2b.total = report_series(r, "create and run", UNIT_MICROSECONDS);
    int result = measure(b, &e2b, err);
    partner_stop(&e2b.python);
    report_row(r, "E2B's Sandbox.create()", RULE_NONE, e2b.create, NULL, 0);
    report_row(r, "The same, and commands.run()", RULE_NONE, e2b.total, NULL, 0);
    return result;
}
