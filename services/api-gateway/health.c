#include "services/api-gateway/health.h"

#include "common/base/text.h"
#include "grpc/health/v1/health.methods.h"

static bool is_served(const char *service)
{
    for (const pd_service_table *const *table = pd_public_services; *table; table++)
        if (pd_text_equal((*table)->name, service))
            return true;
    return pd_text_empty(service);
}

static void answer(pd_stream *stream, Grpc__Health__V1__HealthCheckResponse__ServingStatus serving)
{
    pd_autoarena pd_arena arena = {0};
    Grpc__Health__V1__HealthCheckRequest *request;
    Grpc__Health__V1__HealthCheckResponse response = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;
    pd_error status = {.code = PD_OK};
    switch (pd_stream_receive(stream, pd_method_check.request, &arena, &request)) {
    case PD_STREAM_WAIT:
        return;
    case PD_STREAM_END:
        pd_error_set(&status, PD_INVALID_ARGUMENT, "", "the call has no request message");
        break;
    case PD_STREAM_CLOSED:
        status = *pd_stream_status(stream);
        break;
    case PD_STREAM_MESSAGE:
        response.status = serving;
        if (is_served(request->service))
            pd_stream_send(stream, &response.base);
        else
            pd_error_set(&status, PD_NOT_FOUND, "", "there is no service '%s'", request->service);
    }
    pd_stream_close(stream, &status);
}

static void answer_yes(void *stream)
{
    answer(stream, GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__SERVING);
}

static void answer_no(void *stream)
{
    answer(stream, GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__NOT_SERVING);
}

void health_serve_check(pd_readiness *readiness, pd_stream *stream)
{
    pd_stream_watch(stream, pd_readiness_check(readiness, NULL) == 0 ? answer_yes : answer_no,
                    stream);
}
