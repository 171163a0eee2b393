#include "common/service/probes.h"

#include <string.h>

#include "common/base/metrics.h"
#include "common/base/text.h"
#include "common/service/vitals.h"

static void reply_line(pd_http_exchange *exchange, int status, const char *text)
{
    const char *line = pd_arena_format(&exchange->arena, "%s\n", text);
    pd_http_reply(exchange, status, "text/plain; charset=utf-8", line, strlen(line));
}

bool pd_probes_answer(pd_readiness *readiness, pd_http_exchange *exchange)
{
    bool asks_ready = pd_text_equal(exchange->path, "/readyz");
    if (!asks_ready && !pd_text_equal(exchange->path, "/healthz"))
        return false;
    pd_error err;
    if (asks_ready && pd_readiness_check(readiness, &err) < 0)
        reply_line(exchange, 503, err.message);
    else
        reply_line(exchange, 200, "ok");
    return true;
}

static void reply_metrics(const pd_service *service, pd_http_exchange *exchange)
{
    pd_vitals_sample();
    pd_vitals_note_certificate("service", service->tls.cert_file);
    pd_vitals_note_certificate("authority", service->tls.ca_file);
    pd_readiness_sample(service->readiness);
    if (service->sample.callback)
        service->sample.callback(service->sample.user);
    pd_autobuffer pd_buffer text = {0};
    pd_metrics_print(&text);
    pd_http_reply(exchange, 200, PD_METRICS_CONTENT_TYPE, text.data, text.length);
}

static void handle(void *user, pd_http_exchange *exchange)
{
    const pd_service *service = user;
    if (pd_text_equal(exchange->path, "/metrics"))
        reply_metrics(service, exchange);
    else if (!pd_probes_answer(service->readiness, exchange))
        reply_line(exchange, 404, "this port has /healthz, /readyz and /metrics");
}

pd_http_server *pd_probes_listen(pd_service *service, const char *address, pd_error *err)
{
    const pd_http_server_options options = {
        .address = address,
        .max_connections = 64,
        .max_streams = 8,
        .head_timeout_ms = 10000,
        .idle_timeout_ms = 300000,
        .send_timeout_ms = 30000,
        .max_unsent = 16 * PD_MIB,
        .handler = handle,
        .user = service,
    };
    return pd_http_server_new(service->loop, &options, err);
}
