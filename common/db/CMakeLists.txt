pd_library(pd_db USES pd_base pd_message PkgConfig::pq Threads::Threads)

# pd_migrations(target name folder)
# Adds `const pd_db_schema <name>_schema` to the target, from the files 001_*.sql, 002_*.sql, ...
function(pd_migrations target name folder)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*.sql)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(count 0)
  foreach(file IN LISTS files)
    math(EXPR count "${count} + 1")
    if(NOT file MATCHES "/0*${count}_[a-z0-9_]+\\.sql$")
      message(FATAL_ERROR "${file} must be named as migration number ${count}.")
    endif()
    file(READ ${file} hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped ${hex})
    string(APPEND migrations "    \"${escaped}\",\n")
  endforeach()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}_schema.c)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "common/db/migrate.h"
const pd_db_schema @name@_schema = {"@name@", (const char *const[]){
@migrations@}, @count@};
]])
  target_sources(${target} PRIVATE ${source})
endfunction()
