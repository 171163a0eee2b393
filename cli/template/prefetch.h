/* Showing a person the conversion that their create would wait for in silence. */
#pragma once

#include "cli/client/client.h"
#include "paddock/v1/sandboxes.pb-c.h"

/* If stderr is a terminal: converts the image, with its log once that takes a while, and changes
 * `image` so that the registry is not asked again. A signal leaves the conversion running. */
int prefetch_image(client *api, Paddock__V1__ImageSource *image, pd_arena *arena, pd_error *err);
