pd_library(egress_base USES pd_budget pd_http pd_policy pd_upstream PkgConfig::cares)
# Later versions deprecate the only calls that earlier ones have.
target_compile_definitions(egress_base PUBLIC CARES_NO_DEPRECATED)
