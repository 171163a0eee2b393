/* An upload token, which the template-builder signs and checks. Others know only how it starts. */
#pragma once

#define PD_UPLOAD_TOKEN_PREFIX "pdu1_"
#define PD_MAX_UPLOAD_TOKEN_LENGTH 256
