/* What a browser sends before it has a key: requests for the console's files, and to sign in. Only
 * the two calls for that are made, and nothing of a failure inside is shown. */
#include "services/api-gateway/console/console.h"
#include "paddock/internal/v1/browser.methods.h"
#include "services/api-gateway/sign_in.h"
#include "tests/fuzz/support/wire.h"

#define INSIDE "10.9.8.7"

static bool has_asked;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker gives this name */
__typeof__(dispatcher_sign_in_browser) __wrap_dispatcher_sign_in_browser;

pd_stream *__wrap_dispatcher_sign_in_browser(struct dispatcher *dispatcher, const pd_method *method,
                                             const char *peer)
{
    (void)dispatcher;
    (void)peer;
    require(method == &pd_method_list_browser_providers || method == &pd_method_redeem_code);
    has_asked = true;
    return pd_stream_failed(fuzz_loop(), &(pd_error){PD_UNAVAILABLE, .message = INSIDE " is down"});
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void handle(void *domain, pd_http_exchange *exchange)
{
    if (!console_handle(domain, exchange) && !sign_in_handle(NULL, exchange))
        pd_http_reply(exchange, 404, NULL, NULL, 0);
}

/* The request's line and headers, and after "%%" its body, whose length is added. */
static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    (void)arena;
    struct port_domain domain = {0};
    require(port_domain_parse("https://ports.test", &domain, NULL) == 0);
    pd_autobuffer pd_buffer request = fuzz_buffer(fuzz_part(&input)), output = {0};
    pd_buffer_printf(&request, "\r\nContent-Length: %zu\r\n\r\n", input.length);
    pd_buffer_append(&request, input.data, input.length);
    has_asked = false;
    fuzz_serve_http(handle, &domain, fuzz_view(&request), true, &output);
    require(!fuzz_holds(fuzz_view(&output), INSIDE " is down") ||
            fuzz_holds(fuzz_view(&request), "down") || fuzz_holds(fuzz_view(&request), "\\u"));
    return has_asked || fuzz_holds(fuzz_view(&output), "content-security-policy");
}

FUZZ_PART("console", fuzz_one)
