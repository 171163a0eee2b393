# esbuild bundles the console, and the api-gateway embeds CONSOLE_FILES. Only the linters run tsc.
find_program(ESBUILD esbuild)
find_path(XTERM_PACKAGES xterm/package.json PATHS /usr/share/nodejs)
find_file(XTERM_CSS xterm.css PATHS ${XTERM_PACKAGES}/xterm/css /usr/share/javascript/xterm)
if(NOT ESBUILD OR NOT XTERM_PACKAGES OR NOT XTERM_CSS)
  message(FATAL_ERROR "esbuild or xterm.js is missing. deploy/install-packages.sh installs them.")
endif()

set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(out ${CMAKE_CURRENT_BINARY_DIR})
set(proto_dir ${PROJECT_SOURCE_DIR}/proto)
configure_file(tsconfig.json.in tsconfig.json)

set(descriptors ${PROJECT_BINARY_DIR}/generated/descriptors.binpb)
file(GLOB public CONFIGURE_DEPENDS ${proto_dir}/paddock/v1/*.proto)
add_custom_command(
  OUTPUT ${out}/v1.ts
  COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${proto_dir}
          ${SYSTEM_PYTHON} -B ${here}/generate_types.py ${descriptors} v1.ts
  DEPENDS pd_proto ${public} generate_types.py
  COMMENT "Generating the console's types from the protos")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.ts style/*.css)
set(bundles ${out}/console.js ${out}/console.css ${out}/terminal.js ${out}/terminal.css)
add_custom_command(
  OUTPUT ${bundles}
  COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${XTERM_PACKAGES}
          ${ESBUILD} console=${here}/src/main.ts terminal=${here}/src/terminal/frame.ts
          --bundle --minify --target=es2020 --log-level=warning --outdir=${out}
          --tsconfig=${out}/tsconfig.json
  DEPENDS ${sources} ${out}/v1.ts ${out}/tsconfig.json ${XTERM_PACKAGES}/xterm/package.json
  COMMENT "Bundling the console")
add_custom_target(console DEPENDS ${bundles})

file(GLOB static CONFIGURE_DEPENDS static/*)
set(CONSOLE_FILES ${bundles} ${static} PARENT_SCOPE)
