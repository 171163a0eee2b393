pd_library(worker_helper
  USES worker_launch pd_config pd_confine pd_loop PkgConfig::mnl PkgConfig::nftnl
       PkgConfig::seccomp PkgConfig::sodium)
pd_program(paddock-host-helper main.c USES worker_helper)

# QEMU loads this, so it has no sanitizers. The helper carries it inside, and so needs no install.
add_library(qemu_tracker MODULE preload/tracker.c)
target_compile_options(qemu_tracker PRIVATE -fno-sanitize=all)
target_link_options(qemu_tracker PRIVATE -fno-sanitize=all -s)
set(tracker ${CMAKE_CURRENT_BINARY_DIR}/libqemu_tracker.so)
add_dependencies(worker_helper qemu_tracker)
set_source_files_properties(qemu_root.c PROPERTIES
  COMPILE_DEFINITIONS TRACKER_LIBRARY="${tracker}" OBJECT_DEPENDS ${tracker})
