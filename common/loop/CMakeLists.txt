# Programs link libuv themselves, because the guest agent takes the static one.
pd_library(pd_loop USES pd_base Threads::Threads)
