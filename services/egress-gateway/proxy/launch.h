/* How the gateway starts paddock-egress-proxy: with no arguments, a user of its own and no
 * capabilities, and its link to the gateway on this descriptor. The proxy confines itself further
 * before it reads from that, and exits when the link closes. */
#pragma once

#define PROXY_PROGRAM "paddock-egress-proxy"
#define PROXY_LINK_FD 3
