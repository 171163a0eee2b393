/* Telling people about an image. What is said often quotes the image or its registry. */
#pragma once

#include "services/template-builder/oci/image.h"

void image_report(const image_request *request, const char *format, ...) PD_PRINTF(2, 3);

/* Leaves valid UTF-8 with nothing that a terminal would obey. */
void report_defuse(char *text);
