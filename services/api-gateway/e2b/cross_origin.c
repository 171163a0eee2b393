#include "services/api-gateway/e2b/cross_origin.h"

#include "common/base/text.h"

bool e2b_allow_any_origin(pd_http_exchange *exchange)
{
    pd_http_add_header(exchange, "access-control-allow-origin", "*");
    if (!pd_text_equal(exchange->method, "OPTIONS"))
        return false;
    pd_http_add_header(exchange, "access-control-allow-methods", "GET, POST");
    /* The wildcard does not stand for Authorization. */
    pd_http_add_header(exchange, "access-control-allow-headers", "*, Authorization");
    pd_http_add_header(exchange, "access-control-max-age", "7200");
    pd_http_reply(exchange, 204, NULL, "", 0);
    return true;
}
