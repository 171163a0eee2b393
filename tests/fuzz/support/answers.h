/* An outside server that says what the input does. A target that uses it wraps pd_fetch and
 * pd_curl_header, so nothing is resolved or sent. */
#pragma once

#include "tests/fuzz/support/fuzz.h"

/* The answers to the next fetches, with "%%" between them. Each is a line with a status, one with
 * a Content-Type, one with the value of any other header, and the body. After the last, fetches
 * fail. */
void fuzz_answer_with(fuzz_bytes input);
