/* Requests for sandboxes' ports. No credential of Paddock's may get through to the sandbox, and no
 * cookie of the gateway's may be set by it. */
#include "services/api-gateway/dispatch/port_token.h"
#include "services/api-gateway/ports/passage.h"
#include "tests/fuzz/support/wire.h"

#define ACCESS_TOKEN "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"

static void check_inward(pd_http_exchange *exchange, const struct visitor *visitor)
{
    require(*visitor->target == '/');
    require(!strstr(strchrnul(visitor->target, '?'), "&" PORT_TOKEN_PARAMETER "="));
    const pd_http_header *field = headers_for_sandbox(exchange, visitor, ACCESS_TOKEN);
    fuzz_require_fields(field, NULL);
    for (; field->name; field++)
        require(!pd_http_is_hop_by_hop(field->name) &&
                strcmp(field->name, PORT_TOKEN_HEADER) != 0 &&
                strcmp(field->value, ACCESS_TOKEN) != 0);
}

/* The request's headers stand in for a response's. */
static void check_outward(pd_http_exchange *exchange, const struct visitor *visitor)
{
    const pd_http_header *field = fields_for_visitor(exchange->headers, visitor, &exchange->arena);
    fuzz_require_fields(field, NULL);
    for (; field->name; field++)
        require(strcmp(field->name, "set-cookie") != 0 || !is_port_cookie(field->value));
}

/* The corpus holds no token that was signed for this sandbox, and a fuzzer cannot make one. */
static void check_token(const struct visitor *visitor)
{
    sandbox_record sandbox = PADDOCK__INTERNAL__V1__RESOLVE_SANDBOX_RESPONSE__INIT;
    sandbox.access_token = ACCESS_TOKEN;
    pd_error err = {0};
    require(port_token_check(&sandbox, visitor->address.port, visitor->token, 1000, &err) < 0);
    fuzz_refused(&err);
}

static void handle(void *taken, pd_http_exchange *exchange)
{
    struct port_domain domain = {0};
    struct visitor visitor;
    require(port_domain_parse("https://ports.test", &domain, NULL) == 0);
    if (visitor_read(exchange, &domain, &visitor)) {
        *(bool *)taken = true;
        require(visitor.address.port != ENVD_PORT);
        check_inward(exchange, &visitor);
        check_outward(exchange, &visitor);
        check_token(&visitor);
    }
    pd_http_reply(exchange, 204, NULL, NULL, 0);
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    (void)arena;
    bool taken = false;
    pd_autobuffer pd_buffer output = {0};
    fuzz_serve_http(handle, &taken, input, true, &output);
    return taken;
}

FUZZ_PART("ports", fuzz_one)
