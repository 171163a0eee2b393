pd_library(builder_converter USES builder_disk pd_confine pd_local)
pd_program(paddock-image-converter main.c USES builder_converter)
