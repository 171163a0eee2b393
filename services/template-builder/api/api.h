/* TemplateService, for the api-gateway, and BuilderService, for the scheduler. */
#pragma once

#include "common/rpc/server.h"
#include "services/template-builder/builder.h"

struct api *api_new(struct builder *builder, pd_rpc_server *server);

/* After the server and the builder have stopped. */
void api_free(struct api *api);
