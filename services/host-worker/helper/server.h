#pragma once

#include "services/host-worker/helper/settings.h"

/* Sets the host up, and answers the worker until SIGTERM or SIGINT. */
int serve(const helper_settings *settings, pd_error *err);
