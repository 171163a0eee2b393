listen: 0.0.0.0:8718
monitor.listen: 127.0.0.1:9718
log.format: json
tls:
  ca_file: /etc/paddock/services/scheduler/ca.crt
  cert_file: /etc/paddock/services/scheduler/tls.crt
  key_file: /etc/paddock/services/scheduler/tls.key
grant.private_key_file: /etc/paddock/services/scheduler/grant.key
access_token.secret_file: /etc/paddock/services/scheduler/access-token.secret
bootstrap.key_file: /etc/paddock/services/scheduler/operator.key
join.authority_file: /etc/paddock/services/scheduler/authority.pem
