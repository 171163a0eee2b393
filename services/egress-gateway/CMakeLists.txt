pd_add_subdirectories(.)
