pd_library(pd_bus USES pd_base PkgConfig::nats Threads::Threads PkgConfig::jansson)
