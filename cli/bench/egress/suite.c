/* The suite `egress`. An emulated guest could not make the load, so h2load runs on the host, inside
 * the sandbox's network namespace, where its connections are captured as the guest's are. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/bench/egress/rival.h"
#include "cli/bench/egress/visitor.h"
#include "cli/bench/suites/suites.h"
#include "common/base/file.h"

enum { FULL_BODY_MIB = 2048, FULL_RUN_MS = 5000, SHORTEST_RUN_MS = 1000, MAX_GROWTH_MIB = 16 };

/* Both have 16 requests in flight. */
static const struct version {
    const char *name;
    bool http2;
    const char *connections;
    const char *streams;
} versions[] = {
    {"HTTP/1.1", false, "--clients=16", "--max-concurrent-streams=1"},
    {"HTTP/2", true, "--clients=2", "--max-concurrent-streams=8"},
};

typedef struct scene {
    bench *b;
    const char *generator;
    const char *folder;
    origin server;
    visitor guest;
    rival other;
} scene;

static load load_for(const scene *s, route way, const char *path, const char *const *options)
{
    return (load){
        .program = s->generator,
        .way = way,
        .url = pd_arena_format(s->b->arena, "https://" ORIGIN_HOST ":%d%s", s->server.port, path),
        .options = options,
    };
}

static int measure_rate(const scene *s, route way, const struct version *version, series *rates,
                        pd_error *err)
{
    unsigned ms = PD_MAX(bench_scaled(s->b, FULL_RUN_MS), SHORTEST_RUN_MS);
    const char *options[] = {version->connections, version->streams,
                             pd_arena_format(s->b->arena, "--duration=%ums", ms),
                             "--warm-up-time=1s", NULL};
    load requests = load_for(s, way, "/", options);
    requests.http2 = version->http2;
    load_result result;
    if (bench_settle(s->b, err) < 0 || load_run(s->b->api->loop, &requests, &result, err) < 0)
        return pd_wrap(err, "%s", rates->name);
    *next_sample(rates) = result.rate;
    return 0;
}

static int measure_rates(const scene *s, const struct version *version, pd_error *err)
{
    report *r = &s->b->report;
    series *ours =
        report_series(r, pd_arena_format(r->arena, "Paddock, %s", version->name), UNIT_RATE);
    series *theirs =
        report_series(r, pd_arena_format(r->arena, "mitmproxy, %s", version->name), UNIT_RATE);
    series *direct =
        report_series(r, pd_arena_format(r->arena, "no proxy, %s", version->name), UNIT_RATE);
    const route straight = {pd_arena_format(r->arena, FLEET_ADDRESS ":%d", s->server.port),
                            s->server.token, -1};
    for (size_t round = 0; round < r->rounds; round++) {
        cli_meter("%s, round %zu of %zu", version->name, round + 1, r->rounds);
        if (measure_rate(s, s->guest.way, version, ours, err) < 0 ||
            (s->other.process.pid && measure_rate(s, s->other.way, version, theirs, err) < 0) ||
            measure_rate(s, straight, version, direct, err) < 0)
            return -1;
    }
    report_ratio(r, theirs, ours, 0.1);
    return 0;
}

/* The origin checks the size of an upload. */
static int measure_body(const scene *s, bool upload, bool http2, int64_t size, series *peaks,
                        pd_error *err)
{
    pd_arena *arena = s->b->arena;
    const char *file = pd_arena_format(arena, "%s/body", s->folder);
    if (pd_file_replace(AT_FDCWD, file, "", 0, 0600, false, err) < 0)
        return -1;
    if (truncate(file, size) < 0)
        return pd_fail_errno(err, errno, "cannot make %s", file);
    const char *options[] = {upload ? pd_arena_format(arena, "--data=%s", file) : NULL, NULL};
    const char *path =
        pd_arena_format(arena, "%s?%" PRId64, upload ? ORIGIN_UPLOAD : ORIGIN_DOWNLOAD, size);
    load body = load_for(s, s->guest.way, path, options);
    body.http2 = http2;
    body.watched = s->guest.proxy;
    load_result result;
    if (load_run(s->b->api->loop, &body, &result, err) < 0)
        return pd_wrap(err, "%s", peaks->name);
    if (!upload && result.body_bytes != size)
        return pd_fail(err, PD_DATA_LOSS, "%" PRId64 " of %" PRId64 " bytes arrived",
                       result.body_bytes, size);
    *next_sample(peaks) = result.peak_memory;
    return 0;
}

/* It comes first, as memory that many requests have used and freed would hide any growth. */
static int measure_memory(const scene *s, pd_error *err)
{
    report *r = &s->b->report;
    unsigned mib = bench_scaled(s->b, FULL_BODY_MIB);
    series *before = report_series(r, "memory before", UNIT_BYTES);
    series *down =
        report_series(r, pd_arena_format(r->arena, "peak, %u MiB down", mib), UNIT_BYTES);
    series *up = report_series(r, pd_arena_format(r->arena, "peak, %u MiB up", mib), UNIT_BYTES);
    series growth = {.arena = r->arena};
    load first = load_for(s, s->guest.way, "/", NULL);
    if (load_run(s->b->api->loop, &first, &(load_result){0}, err) < 0)
        return pd_wrap(err, "the first request");
    *next_sample(before) = resident_memory(s->guest.proxy);

    for (size_t round = 0; round < r->rounds; round++) {
        cli_meter("Large bodies, round %zu of %zu", round + 1, r->rounds);
        bool http2 = round % 2 == 0;
        if (measure_body(s, false, http2, (int64_t)(mib * PD_MIB), down, err) < 0 ||
            measure_body(s, true, http2, (int64_t)(mib * PD_MIB), up, err) < 0)
            return -1;
        *next_sample(&growth) = PD_MAX(down->samples[round], up->samples[round]) - *before->samples;
    }
    report_ceiling(r, "most growth in MiB", &growth, PD_MIB, MAX_GROWTH_MIB);
    return 0;
}

static int play(scene *s, pd_error *err)
{
    bench *b = s->b;
    if (origin_start(&s->server, b->api->loop, s->folder, b->arena, err) < 0 ||
        visitor_arrive(b, &s->server, &s->guest, err) < 0 || measure_memory(s, err) < 0 ||
        rival_start(&s->other, &s->server, s->guest.way.credential, s->folder, b->arena, err) < 0)
        return -1;
    if (!s->other.process.pid)
        report_note(&b->report, "the comparison needs the package mitmproxy");
    for (size_t i = 0; i < PD_COUNT(versions); i++)
        if (measure_rates(s, &versions[i], err) < 0)
            return -1;
    return 0;
}

int bench_egress(bench *b, pd_error *err)
{
    b->report.title = "The proxy's memory, and requests with TLS inspection and a secret put in";
    pd_autofree char *generator = find_program("h2load");
    if (!b->local)
        return pd_fail(err, PD_FAILED_PRECONDITION, "it needs root and the local fleet");
    if (!generator)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "it needs h2load; install the package nghttp2-client");
    scene s = {
        .b = b, .generator = generator, .folder = fleet_path(b->local, "run/bench-%s", b->mark)};
    if (pd_directory_make(s.folder, 0700, err) < 0)
        return -1;
    int result = play(&s, err);
    rival_stop(&s.other);
    visitor_leave(b, &s.guest);
    origin_stop(&s.server);
    pd_tree_remove(AT_FDCWD, s.folder, NULL);
    return result;
}
