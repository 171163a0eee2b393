listen: 0.0.0.0:8722
monitor.listen: 127.0.0.1:9722
log.format: json
tls:
  ca_file: /etc/paddock/services/template-builder/ca.crt
  cert_file: /etc/paddock/services/template-builder/tls.crt
  key_file: /etc/paddock/services/template-builder/tls.key
images.scratch_dir: /var/lib/paddock-builder
