listen: 0.0.0.0:8721
monitor.listen: 127.0.0.1:9721
log.format: json
tls:
  ca_file: /etc/paddock/services/governor/ca.crt
  cert_file: /etc/paddock/services/governor/tls.crt
  key_file: /etc/paddock/services/governor/tls.key
grant.public_key_file: /etc/paddock/services/governor/grant.pub
audit.key_file: /etc/paddock/services/governor/audit.key
