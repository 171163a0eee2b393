/* Counts events by type, for the metrics. Each is counted by the one replica that sends it. */
#pragma once

#include <stddef.h>

void tally_start(void);

/* `payload` is a paddock.v1.Event. */
void tally_event(const void *payload, size_t length);
