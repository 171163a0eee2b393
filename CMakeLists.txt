cmake_minimum_required(VERSION 3.25)
project(paddock VERSION 0.1.0 LANGUAGES C)

option(PADDOCK_SANITIZE "Build the host's programs with AddressSanitizer and UBSan" OFF)
option(PADDOCK_TESTS "Build the tests" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_subdirectory(proto)
pd_add_subdirectories(common)
pd_add_subdirectories(services)
if(EXISTS ${PROJECT_SOURCE_DIR}/cli/CMakeLists.txt)
  add_subdirectory(cli)
endif()

if(PADDOCK_TESTS)
  enable_testing()
  pd_add_subdirectories(tests)
endif()
