pd_library(paddock_cli
           FOLDERS approval audit backup budget frame fleet client exec mcp copy port sandbox snapshot template policy secret volume bench bench/egress
                   bench/scale bench/suites reference host identity tenant tool
           USES pd_audit pd_bus pd_rpc pd_http pd_json pd_pki pd_port pd_policy pd_token pd_toolbox pd_vmm PkgConfig::archive
                pd_blob pd_bulk pd_enrolment pd_oidc PkgConfig::pq PkgConfig::sodium PkgConfig::yaml PkgConfig::zlib)
pd_program(paddock main.c USES paddock_cli)
