listen: 0.0.0.0:8717
monitor.listen: 127.0.0.1:9717
log.format: json
tls:
  ca_file: /etc/paddock/services/api-gateway/ca.crt
  cert_file: /etc/paddock/services/api-gateway/tls.crt
  key_file: /etc/paddock/services/api-gateway/tls.key
audit.spool_dir: /var/lib/paddock-gateway
