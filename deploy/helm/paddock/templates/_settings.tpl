{{/* What the values come to for one service, as YAML. It takes (list $ SERVICE). */}}
{{- define "paddock.settings" -}}
{{- $ := first . -}}
{{- $name := last . -}}
{{- $peers := dict
  "api-gateway" (list "scheduler" "snapshot-store" "credential-broker" "governor" "template-builder" "tool-gateway")
  "scheduler" (list "snapshot-store" "credential-broker" "governor" "template-builder" "tool-gateway")
  "snapshot-store" (list "credential-broker")
  "credential-broker" list
  "governor" (list "scheduler" "credential-broker")
  "tool-gateway" (list "scheduler" "credential-broker" "governor")
  "template-builder" (list "scheduler" "snapshot-store") -}}
monitor.listen: 0.0.0.0:{{ include "paddock.port" $name | add 1000 }}
# Long enough for a pod that is stopping to leave its Service.
shutdown.delay: 5s
{{- range get $peers $name }}
{{ eq . "tool-gateway" | ternary "tools" (splitList "-" . | last) }}.address: {{ include "paddock.address" (list $ .) }}
{{- end }}

{{- if eq $name "scheduler" }}
nats.url: {{ required "set nats.url to your NATS server's" $.Values.nats.url | quote }}
join.scheduler_address: {{ include "paddock.address" (list $ "scheduler") }}

{{- else if eq $name "snapshot-store" }}
storage.s3.endpoint: {{ required "set s3.endpoint to your S3 server's" $.Values.s3.endpoint | quote }}
storage.s3.bucket: {{ required "set s3.bucket to a bucket that exists" $.Values.s3.bucket | quote }}
storage.s3.region: {{ $.Values.s3.region | quote }}
storage.s3.prefix: {{ $.Values.s3.prefix | quote }}
storage.s3.credentials_file: /etc/paddock/s3/credentials

{{- else if and (eq $name "credential-broker") $.Values.api.url }}
issuer.url: {{ $.Values.api.url | quote }}

{{- else if eq $name "api-gateway" }}
ports.domain: {{ $.Values.api.portsDomain | quote }}
{{- if $.Values.api.tlsSecret }}
public.cert_file: /etc/paddock/public/tls.crt
public.key_file: /etc/paddock/public/tls.key
{{- end }}
{{- end }}
{{- end }}
