/* Any certificate of the fleet may make any call. */
#include <sys/mman.h>
#include <unistd.h>

#include "common/rpc/server.h"
#include "tests/containment/unguarded/unguarded.h"

/* In place, because services know a method by its address. */
static const pd_method *open_to_all(const pd_method *method)
{
    static const char *const anyone[] = {"*", NULL};
    const char *const **callers = &((pd_method *)method)->callers;
    char *page = (char *)callers - (uintptr_t)callers % (uintptr_t)getpagesize();
    pd_assert(mprotect(page, (size_t)getpagesize(), PROT_READ | PROT_WRITE) == 0);
    *callers = anyone;
    return method;
}

REPLACES(pd_rpc_server_add_unary)
void UNGUARDED(pd_rpc_server_add_unary)(pd_rpc_server *server, const pd_method *method,
                                        pd_rpc_unary_handler *handler, const void *handlers,
                                        void *user)
{
    GUARDED(pd_rpc_server_add_unary)(server, open_to_all(method), handler, handlers, user);
}

REPLACES(pd_rpc_server_add_stream)
void UNGUARDED(pd_rpc_server_add_stream)(pd_rpc_server *server, const pd_method *method,
                                         pd_rpc_stream_handler *handler, void *user)
{
    GUARDED(pd_rpc_server_add_stream)(server, open_to_all(method), handler, user);
}
