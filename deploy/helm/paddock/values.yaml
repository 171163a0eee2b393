# docs/deployment.md says how to make the images and the Secrets. No secret goes in here.

images:
  services: ""  # required: the Dockerfile's target `services`, with its tag
  host: ""      # required: its target `host`
  pullPolicy: IfNotPresent
  pullSecrets: []

secrets:
  # <prefix>-<service> holds the folder services/<service> that `paddock credentials` makes.
  prefix: paddock
  # A postgresql:// URL under the name of each service but the api-gateway.
  databases: paddock-databases
  # Under `credentials`: a file with aws_access_key_id and aws_secret_access_key.
  s3: paddock-s3
  # Under `token`: what `paddock host create-token --uses N` prints. Only a new node needs it.
  join: paddock-join

nats:
  url: ""  # required: tls://HOST:PORT, or several between commas

s3:
  endpoint: ""  # required: https://HOST[:PORT]
  bucket: ""    # required
  region: us-east-1
  prefix: ""

api:
  # A kubernetes.io/tls Secret. Without one the API is plain HTTP, for behind an ingress.
  tlsSecret: ""
  # The API's URL as outside services know it. Without it, sandboxes get no identity tokens.
  url: ""
  # The domain of sandboxes' ports. The certificate must cover *.<domain>.
  portsDomain: ""
  service:
    type: ClusterIP
    port: 8717
    annotations: {}

# For every service below, which may set any of these for itself. `settings` are its own keys.
defaults:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  nodeSelector: {}
  tolerations: []
  settings: {}
  extraVolumes: []
  extraVolumeMounts: []

services:
  api-gateway: {}
  scheduler: {}
  snapshot-store: {}
  credential-broker: {}
  governor: {}
  template-builder: {}
  tool-gateway: {}

hosts:
  # VMs are no pods, so Kubernetes does not count them. Keep other work off these nodes.
  nodeSelector:
    paddock/host: "true"
  tolerations:
    - {key: paddock/host, operator: Exists}
  folder: /var/lib/paddock-host
  maxUnavailable: 1
  extraVolumes: []
  extraVolumeMounts: []
  host-helper:
    settings:
      runtime.allow_emulation: false
    resources:
      requests: {cpu: 100m, memory: 64Mi}
  host-worker:
    settings: {}
    resources:
      requests: {cpu: 500m, memory: 512Mi}
  egress-gateway:
    settings: {}
    resources:
      requests: {cpu: 250m, memory: 256Mi}
