listen: 0.0.0.0:8719
monitor.listen: 127.0.0.1:9719
log.format: json
tls:
  ca_file: /etc/paddock/services/snapshot-store/ca.crt
  cert_file: /etc/paddock/services/snapshot-store/tls.crt
  key_file: /etc/paddock/services/snapshot-store/tls.key
grant.public_key_file: /etc/paddock/services/snapshot-store/grant.pub
