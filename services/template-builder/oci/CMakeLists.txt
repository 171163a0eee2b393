pd_library(builder_images
  USES builder_converter pd_config pd_json pd_rpc pd_stubs pd_web)
