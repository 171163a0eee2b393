/* The metrics that every service has: of its process, and of its certificates. */
#pragma once

/* Call it once. */
void pd_vitals_start(const char *service);

/* Brings those of the process up to date. */
void pd_vitals_sample(void);

/* Notes when the first certificate in a PEM file expires: at 0, if it cannot be read. */
void pd_vitals_note_certificate(const char *role, const char *path);
