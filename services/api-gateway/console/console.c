#include "services/api-gateway/console/console.h"

#include <string.h>

#include "common/base/text.h"
#include "services/api-gateway/console/files.h"

#define ROOT "/console"
#define TEXT_TYPE "text/plain; charset=utf-8"

#define NOTHING_ELSE "default-src 'none'; base-uri 'none'; form-action 'none'; "

/* With trusted types and no policy for them, the browser refuses to read any text as HTML. */
static const char page_policy[] =
    NOTHING_ELSE "script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
                 "frame-src 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
                 "trusted-types 'none'";

/* xterm.js interprets a guest's bytes, and writes style sheets. So its frame has an origin of its
 * own, in which there is no key, and can connect to nothing. */
static const char terminal_policy[] =
    NOTHING_ELSE "script-src 'self'; style-src 'self' 'unsafe-inline'; frame-ancestors 'self'; "
                 "sandbox allow-scripts";

static const struct console_file *find_file(const char *name)
{
    for (const struct console_file *file = console_files; file->name; file++)
        if (pd_text_equal(file->name, name))
            return file;
    return NULL;
}

static void send_file(pd_http_exchange *exchange, const struct console_file *file)
{
    bool is_terminal = pd_text_equal(file->name, "terminal.html");
    pd_http_add_header(exchange, "content-security-policy",
                       is_terminal ? terminal_policy : page_policy);
    pd_http_add_header(exchange, "cross-origin-opener-policy", "same-origin");
    pd_http_add_header(exchange, "referrer-policy", "no-referrer");
    pd_http_add_header(exchange, "x-content-type-options", "nosniff");
    /* Browsers ask each time, so an upgrade shows at the next load. */
    pd_http_add_header(exchange, "cache-control", "no-cache");
    pd_http_add_header(exchange, "etag", file->etag);
    const char *known = pd_http_header_value(exchange, "if-none-match");
    if (known && strstr(known, file->etag))
        pd_http_reply(exchange, 304, NULL, "", 0);
    else
        pd_http_reply(exchange, 200, file->type, file->data, file->size);
}

static void refuse(pd_http_exchange *exchange, int status, const char *why)
{
    pd_http_reply(exchange, status, TEXT_TYPE, why, strlen(why));
}

/* The console routes in the browser, so every path but an asset's gets the same page. */
static void serve(pd_http_exchange *exchange, const char *path)
{
    const char *asset = pd_text_after(path, "assets/");
    const struct console_file *file = find_file(asset ? asset : "index.html");
    if (!pd_text_equal(exchange->method, "GET") && !pd_text_equal(exchange->method, "HEAD")) {
        pd_http_add_header(exchange, "allow", "GET, HEAD");
        refuse(exchange, 405, "Use GET.\n");
    } else if (!file) {
        refuse(exchange, 404, "The console has no such file.\n");
    } else {
        send_file(exchange, file);
    }
}

/* Programs that ask for the root still get the API's own answer. */
static bool is_near_miss(const pd_http_exchange *exchange)
{
    return pd_text_equal(exchange->path, ROOT) ||
           (pd_text_equal(exchange->path, "/") &&
            pd_http_lists(exchange->headers, "accept", "text/html"));
}

bool console_handle(const struct port_domain *domain, pd_http_exchange *exchange)
{
    const char *path = pd_text_after(exchange->path, ROOT "/");
    if ((!path && !is_near_miss(exchange)) ||
        port_host_parse(domain, exchange->authority, &(struct port_address){0}))
        return false;
    if (path) {
        serve(exchange, path);
    } else {
        pd_http_add_header(exchange, "location", ROOT "/");
        pd_http_reply(exchange, 302, NULL, "", 0);
    }
    return true;
}
