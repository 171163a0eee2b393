# Each folder is a program, or a part of one.
pd_add_subdirectories(${CMAKE_CURRENT_SOURCE_DIR})
