/* Made-up secrets of the right forms. */
#pragma once

#define KEY "e2b_0123456789012345678901234567890123456789"
#define OTHER_KEY "e2b_ffffffffffffffffffffffffffffffffffffffff"
#define TOKEN "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER_TOKEN "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcde0"
