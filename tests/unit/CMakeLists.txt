if(PADDOCK_UNIT_TESTS)
  pd_add_subdirectories(.)
endif()
