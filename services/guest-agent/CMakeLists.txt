pd_library(guest_agent FOLDERS . boot call egress file guest monitor port process volume USES pd_channel pd_port)
pd_guest_program(paddock-guest-agent main.c
  LIBRARIES guest_agent pd_channel pd_port pd_stream pd_loop pd_message pd_proto pd_base)
