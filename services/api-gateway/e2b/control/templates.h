/* The routes that show, tag and delete templates. */
#pragma once

#include "services/api-gateway/e2b/control/route.h"

extern const struct e2b_route e2b_template_routes[];

/* Asks for the built template that the path names. `next` gets a GetTemplateResponse. */
void e2b_find_template(struct e2b_call *call, e2b_response_step *next);
