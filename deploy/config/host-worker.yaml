listen: 0.0.0.0:8723
monitor.listen: 127.0.0.1:9723
log.format: json
host_dir: /var/lib/paddock-host/host
templates_dir: /usr/local/share/paddock/images/templates
