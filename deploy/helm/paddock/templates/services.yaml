{{- range $name, $own := .Values.services }}
{{- $id := list $ $name }}
{{- $values := mergeOverwrite (deepCopy $.Values.defaults) $own }}
{{- $settings := mergeOverwrite (include "paddock.settings" $id | fromYaml) $values.settings | toYaml }}
{{- $public := eq $name "api-gateway" }}
{{- $secrets := dict (print "services/" $name) (print $.Values.secrets.prefix "-" $name) }}
{{- if eq $name "snapshot-store" }}{{ $_ := set $secrets "s3" $.Values.secrets.s3 }}{{ end }}
{{- if and $public $.Values.api.tlsSecret }}{{ $_ := set $secrets "public" $.Values.api.tlsSecret }}{{ end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "paddock.metadata" $id | nindent 2 }}
data:
  {{ $name }}.yaml: |
    {{- $settings | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "paddock.metadata" $id | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "paddock.selector" $id | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "paddock.selector" $id | nindent 8 }}
      annotations:
        checksum/settings: {{ sha256sum $settings | quote }}
    spec:
      {{- include "paddock.pod" $ | nindent 6 }}
      nodeSelector: {{ toJson $values.nodeSelector }}
      tolerations: {{ toJson $values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "paddock.selector" $id | nindent 14 }}
      securityContext:
        fsGroup: {{ include "paddock.port" $name | add 20000 }}
      containers:
        - name: {{ $name }}
          image: {{ required "set images.services to the image that you have built" $.Values.images.services | quote }}
          imagePullPolicy: {{ $.Values.images.pullPolicy }}
          command:
            {{- include "paddock.command" $name | nindent 12 }}
          {{- if not $public }}
          env:
            - name: PADDOCK_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: {{ $.Values.secrets.databases | quote }}, key: {{ $name }}}
          {{- end }}
          {{- include "paddock.probes" $name | nindent 10 }}
          resources: {{ toJson $values.resources }}
          securityContext:
            {{- include "paddock.confined" $name | nindent 12 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/paddock/settings, readOnly: true}
            {{- range $folder, $_ := $secrets }}
            - {name: {{ base $folder }}, mountPath: /etc/paddock/{{ $folder }}, readOnly: true}
            {{- end }}
            {{- if eq $name "template-builder" }}
            - {name: scratch, mountPath: /var/lib/paddock-builder}
            {{- else if $public }}
            - {name: scratch, mountPath: /var/lib/paddock-gateway}
            {{- end }}
            {{- range $values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: settings
          configMap: {name: {{ $.Release.Name }}-{{ $name }}}
        {{- range $folder, $secret := $secrets }}
        - name: {{ base $folder }}
          secret: {secretName: {{ $secret | quote }}, defaultMode: 0440}
        {{- end }}
        {{- if or $public (eq $name "template-builder") }}
        - {name: scratch, emptyDir: {}}
        {{- end }}
        {{- range $values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "paddock.metadata" $id | nindent 2 }}
  {{- if $public }}
  annotations: {{ toJson $.Values.api.service.annotations }}
  {{- end }}
spec:
  type: {{ ternary $.Values.api.service.type "ClusterIP" $public }}
  selector:
    {{- include "paddock.selector" $id | nindent 4 }}
  ports:
    - port: {{ ternary $.Values.api.service.port (include "paddock.port" $name) $public }}
      targetPort: {{ include "paddock.port" $name }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "paddock.metadata" $id | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "paddock.selector" $id | nindent 6 }}
{{- end }}
