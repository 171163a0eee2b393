set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE PADDOCK_VERSION="${PROJECT_VERSION}")
# A warning that only a user's compiler knows must not stop that user's build.
add_compile_options(
  -Wall -Wextra $<$<BOOL:${PADDOCK_TESTS}>:-Werror> -Wshadow -Wvla -Wformat -Wformat-security -Wimplicit-fallthrough
  -Wmissing-prototypes -Wstrict-prototypes -Wno-missing-field-initializers
  -fstack-protector-strong -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_link_options(-Wl,-z,relro,-z,now -Wl,--as-needed)

if(PADDOCK_SANITIZE_THREADS AND (PADDOCK_SANITIZE OR PADDOCK_FUZZ))
  message(FATAL_ERROR "ThreadSanitizer cannot be combined with AddressSanitizer. Use another build folder.")
elseif(PADDOCK_SANITIZE_THREADS)
  set(sanitizers -fsanitize=thread)
elseif(PADDOCK_SANITIZE OR PADDOCK_FUZZ)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
endif()

if(sanitizers)
  add_compile_options(${sanitizers} -O1 -fno-omit-frame-pointer)
  add_link_options(${sanitizers})
else()
  # Code that walks protobuf-c's descriptors reads each message's fields through another type.
  add_compile_options(-fno-strict-aliasing)
  add_compile_options(-fstack-clash-protection)
  add_compile_options($<$<NOT:$<CONFIG:Debug>>:-U_FORTIFY_SOURCE>
                      $<$<NOT:$<CONFIG:Debug>>:-D_FORTIFY_SOURCE=2>)
endif()

if(PADDOCK_FUZZ)
  if(NOT CMAKE_C_COMPILER_ID STREQUAL Clang)
    message(FATAL_ERROR "libFuzzer needs clang. tests/fuzz/run.sh installs it and makes this build.")
  endif()
  add_compile_options(-fsanitize=fuzzer-no-link -fprofile-instr-generate -fcoverage-mapping
                      -gline-tables-only)
  # clang 14 takes a variable that is only there for its cleanup for unused.
  add_compile_options(-Wno-unused-variable)
  add_link_options(-fsanitize=fuzzer-no-link -fprofile-instr-generate)
endif()
