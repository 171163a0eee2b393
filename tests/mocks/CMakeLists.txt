# Stand-ins for services, which the unit tests and the contract suite share.
pd_library(test_mocks USES worker_volumes)
