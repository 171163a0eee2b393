pd_library(paddock_cli FOLDERS frame fleet client exec copy snapshot bench
           USES pd_rpc pd_json pd_pki pd_token pd_vmm PkgConfig::archive)
pd_program(paddock main.c USES paddock_cli)
