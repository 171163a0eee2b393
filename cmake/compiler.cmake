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

if(PADDOCK_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -O1 -fno-omit-frame-pointer)
  add_link_options(${sanitizers})
else()
  # Code that walks protobuf-c's descriptors reads each message's fields through another type.
  add_compile_options(-fno-strict-aliasing)
  add_compile_options($<$<NOT:$<CONFIG:Debug>>:-U_FORTIFY_SOURCE>
                      $<$<NOT:$<CONFIG:Debug>>:-D_FORTIFY_SOURCE=2>)
endif()
