find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# Makes the target PkgConfig::<name>.
function(pd_dependency name)
  pkg_check_modules(${name} QUIET IMPORTED_TARGET GLOBAL ${ARGN})
  if(NOT ${name}_FOUND)
    message(FATAL_ERROR "The library ${ARGN} is missing. deploy/install-packages.sh installs it.")
  endif()
endfunction()

pd_dependency(archive libarchive)
pd_dependency(curl libcurl)
pd_dependency(expat expat)
pd_dependency(jansson jansson)
pd_dependency(jwt libjwt)
pd_dependency(mnl libmnl)
pd_dependency(nats libnats)
pd_dependency(nghttp2 libnghttp2)
pd_dependency(openssl openssl)
pd_dependency(pq libpq)
pd_dependency(protobuf_c libprotobuf-c)
pd_dependency(seccomp libseccomp)
pd_dependency(sodium libsodium)
pd_dependency(uv libuv)
pd_dependency(yaml yaml-0.1)
pd_dependency(zlib zlib)
pd_dependency(zstd libzstd)

if(PADDOCK_TESTS)
  pd_dependency(cmocka cmocka)
endif()

# gRPC's pkg-config file names all of Abseil, which the C core's users do not need.
find_library(GRPC_LIBRARY grpc REQUIRED)
find_library(GPR_LIBRARY gpr REQUIRED)

include(${CMAKE_CURRENT_LIST_DIR}/llhttp.cmake)
