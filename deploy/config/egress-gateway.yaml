listen: 0.0.0.0:8724
monitor.listen: 127.0.0.1:9724
log.format: json
user: paddock-egress
host_dir: /var/lib/paddock-host/host
worker_user: paddock-worker
