/* A company's HTTP proxy, through which connections go by CONNECT. */
#pragma once

#include "common/base/buffer.h"
#include "common/policy/match.h"

/* Zeroed, there is none. */
typedef struct pd_upstream_proxy {
    const char *host; /* a name, or NULL if `address` is given */
    uint32_t address;
    uint16_t port;
    const char *credentials; /* for Basic, or NULL */
    const char **excepted_names;
    size_t name_count;
    pd_cidr *excepted_ranges;
    size_t range_count;
} pd_upstream_proxy;

/* An empty `url` means none. An exception is a CIDR, a name with those below it, or only those
 * below it as "*.name" or ".name". No error repeats the URL, which may hold a password. */
int pd_upstream_proxy_parse(const char *url, char *const *exceptions, size_t count, pd_arena *arena,
                            pd_upstream_proxy *parsed, pd_error *err);

/* `host` may be NULL. */
bool pd_upstream_proxy_carries(const pd_upstream_proxy *proxy, const char *host, uint32_t address);

/* It asks for the address that was judged, so that the proxy cannot resolve a name to another. */
void pd_upstream_proxy_write_request(const pd_upstream_proxy *proxy, uint32_t address,
                                     uint16_t port, pd_buffer *out);
/* Returns 1 and consumes the response once the tunnel is open, and 0 until it is complete. */
int pd_upstream_proxy_read_response(pd_buffer *input, pd_error *err);
