pd_unit_tests(USES worker_runtime Threads::Threads)
