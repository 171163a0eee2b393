pd_dependency(brotli_encoder libbrotlienc)
# clock.c stands in for the clock and the timers, so that tests can step time.
add_link_options(-Wl,--wrap=pd_monotonic_ms,--wrap=pd_timer_new,--wrap=pd_timer_start
                 -Wl,--wrap=pd_timer_stop,--wrap=pd_timer_free)
pd_unit_tests(USES egress_credentials pd_json PkgConfig::brotli_encoder)
