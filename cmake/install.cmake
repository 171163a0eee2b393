# What `cmake --install` puts below the prefix. The programs find each other in one folder, and the
# guest images in ../share/paddock/images, so the layout is fixed and only the prefix varies.
install(TARGETS
  paddock paddock-api-gateway paddock-credential-broker paddock-egress-gateway paddock-egress-proxy
  paddock-floor paddock-governor paddock-host-helper paddock-host-worker paddock-image-converter
  paddock-pager paddock-scheduler paddock-snapshot-store paddock-template-builder
  paddock-tool-gateway
  DESTINATION bin)
install(FILES deploy/systemd/paddock.sysusers DESTINATION lib/sysusers.d RENAME paddock.conf)
install(FILES deploy/prometheus/alerts.yml DESTINATION share/paddock/prometheus)
install(DIRECTORY proto/paddock/v1 DESTINATION share/paddock/proto/paddock)
install(FILES README.md SECURITY.md LICENSE DESTINATION share/doc/paddock)
install(FILES sdk/python/README.md DESTINATION share/doc/paddock/sdk/python)
install(DIRECTORY docs DESTINATION share/doc/paddock)

install(CODE "set(deploy [[${PROJECT_SOURCE_DIR}/deploy]])")
install(CODE "set(paddock [[$<TARGET_FILE:paddock>]])")
install(CODE "set(staged [[${PROJECT_BINARY_DIR}/staged]])")
install(SCRIPT cmake/install_generated.cmake)
