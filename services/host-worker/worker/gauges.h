/* A host's metrics. */
#pragma once

/* On the loop: brings them up to date. `host` is the worker. */
void gauges_sample(void *host);
