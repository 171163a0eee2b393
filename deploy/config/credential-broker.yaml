listen: 0.0.0.0:8720
monitor.listen: 127.0.0.1:9720
log.format: json
tls:
  ca_file: /etc/paddock/services/credential-broker/ca.crt
  cert_file: /etc/paddock/services/credential-broker/tls.crt
  key_file: /etc/paddock/services/credential-broker/tls.key
grant.public_key_file: /etc/paddock/services/credential-broker/grant.pub
master_key_file: /etc/paddock/services/credential-broker/master.key
