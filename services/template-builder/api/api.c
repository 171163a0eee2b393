#include "services/template-builder/api/api.h"

#include <stdlib.h>

#include "services/template-builder/api/call.h"

struct api *api_new(struct builder *builder, pd_rpc_server *server)
{
    struct api *api = pd_new(struct api);
    api->builder = builder;
    pd_list_init(&api->waiting_uploads);
    builds_route(&api->handlers);
    images_route(&api->handlers);
    logs_route(&api->handlers);
    templates_route(&api->handlers);
    uploads_route(&api->handlers);
    pd_serve_template_service(server, &api->handlers, api);
    pd_serve_builder_service(server, &source_handlers, builder);
    return api;
}

void api_free(struct api *api)
{
    pd_assert(api->uploads.count == 0 && api->followers.count == 0);
    free(api);
}
