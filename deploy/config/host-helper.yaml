log.format: json
host_dir: /var/lib/paddock-host/host
images_dir: /usr/local/share/paddock/images
worker_user: paddock-worker
pager_user: paddock-pager
runtime.cpu_baseline: x86-64-v3
