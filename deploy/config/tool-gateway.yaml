listen: 0.0.0.0:8728
monitor.listen: 127.0.0.1:9728
log.format: json
tls:
  ca_file: /etc/paddock/services/tool-gateway/ca.crt
  cert_file: /etc/paddock/services/tool-gateway/tls.crt
  key_file: /etc/paddock/services/tool-gateway/tls.key
