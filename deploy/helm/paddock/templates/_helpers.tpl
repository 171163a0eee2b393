{{/* Each service's port, as in deploy/config. Its monitor's is 1000 higher, and its uid 20000. */}}
{{- define "paddock.port" -}}
{{- get (dict "api-gateway" 8717 "scheduler" 8718 "snapshot-store" 8719 "credential-broker" 8720
  "governor" 8721 "template-builder" 8722 "host-worker" 8723 "egress-gateway" 8724 "tool-gateway" 8728) . -}}
{{- end }}

{{/* The next three take (list $ COMPONENT). */}}
{{- define "paddock.selector" -}}
app.kubernetes.io/name: paddock
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "paddock.metadata" -}}
name: {{ (first .).Release.Name }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "paddock.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "paddock.address" -}}
{{ (first .).Release.Name }}-{{ last . }}.{{ (first .).Release.Namespace }}.svc:{{ include "paddock.port" (last .) }}
{{- end }}

{{- define "paddock.pod" -}}
automountServiceAccountToken: false
# Their variables would start with PADDOCK_, like settings.
enableServiceLinks: false
terminationGracePeriodSeconds: 30
imagePullSecrets: {{ toJson .Values.images.pullSecrets }}
{{- end }}

{{/* The rest take a service's name. */}}
{{- define "paddock.command" -}}
- paddock-{{ . }}
- --config=/usr/local/share/paddock/config/{{ . }}.yaml
{{- if has . (list "host-worker" "egress-gateway") }}
- --config=/var/lib/paddock-host/join/{{ . }}.yaml
- --advertise=$(NODE_ADDRESS):{{ include "paddock.port" . }}
- --monitor-listen=$(NODE_ADDRESS):{{ include "paddock.port" . | add 1000 }}
{{- end }}
- --config=/etc/paddock/settings/{{ . }}.yaml
{{- end }}

{{- define "paddock.confined" -}}
runAsNonRoot: true
runAsUser: {{ include "paddock.port" . | add 20000 }}
runAsGroup: {{ include "paddock.port" . | add 20000 }}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "paddock.probes" -}}
{{- $monitor := include "paddock.port" . | add 1000 -}}
ports:
  - containerPort: {{ include "paddock.port" . }}
  - {name: metrics-{{ $monitor }}, containerPort: {{ $monitor }}}
startupProbe:
  httpGet: {path: /healthz, port: {{ $monitor }}}
  periodSeconds: 2
  failureThreshold: 300
livenessProbe:
  httpGet: {path: /healthz, port: {{ $monitor }}}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: {{ $monitor }}}
  periodSeconds: 2
  timeoutSeconds: 2
{{- end }}
