{{- $id := list . "host" }}
{{- $hosts := .Values.hosts }}
{{- $image := required "set images.host to the image that you have built" .Values.images.host }}
{{- $names := list "host-helper" "egress-gateway" "host-worker" }}
{{- $settings := dict }}
{{- range $names }}
{{- $_ := set $settings (print . ".yaml") (toYaml (get $hosts .).settings) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "paddock.metadata" $id | nindent 2 }}
data:
  {{- toYaml $settings | nindent 2 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "paddock.metadata" $id | nindent 2 }}
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: {{ $hosts.maxUnavailable }}}
  selector:
    matchLabels:
      {{- include "paddock.selector" $id | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "paddock.selector" $id | nindent 8 }}
      annotations:
        checksum/settings: {{ toJson $settings | sha256sum | quote }}
    spec:
      {{- include "paddock.pod" . | nindent 6 }}
      nodeSelector: {{ toJson $hosts.nodeSelector }}
      tolerations: {{ toJson $hosts.tolerations }}
      # The pod is not evicted, and the pager, which inherits its standing, is the last to be killed.
      priorityClassName: system-node-critical
      # With this, VMs belong to the node and not to the pod.
      hostPID: true
      # The host keeps its address, and the egress-gateway knows the node's, which it closes.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      initContainers:
        - name: join
          image: {{ $image | quote }}
          imagePullPolicy: {{ .Values.images.pullPolicy }}
          command:
            - paddock
            - host
            - join
            - --no-start
            - --state-dir=/var/lib/paddock-host
            - --worker-user=paddock-worker
            - --egress-user=paddock-egress
          env:
            - name: PADDOCK_JOIN_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ .Values.secrets.join | quote }}, key: token, optional: true}
          volumeMounts:
            - {name: host, mountPath: /var/lib/paddock-host}
      containers:
        {{- range $name := $names }}
        {{- $helper := eq $name "host-helper" }}
        - name: {{ $name }}
          image: {{ $image | quote }}
          imagePullPolicy: {{ $.Values.images.pullPolicy }}
          command:
            {{- include "paddock.command" $name | nindent 12 }}
          {{- if not $helper }}
          env:
            - name: NODE_ADDRESS
              valueFrom:
                fieldRef: {fieldPath: status.hostIP}
          {{- include "paddock.probes" $name | nindent 10 }}
          {{- end }}
          resources: {{ toJson (get $hosts $name).resources }}
          securityContext:
            {{- if eq $name "host-worker" }}
            {{- include "paddock.confined" $name | nindent 12 }}
            {{- else }}
            privileged: true
            {{- end }}
          volumeMounts:
            - {name: settings, mountPath: /etc/paddock/settings, readOnly: true}
            # VMs' disks are a mount in this folder, which the helper makes and the worker must see.
            - name: host
              mountPath: /var/lib/paddock-host
              mountPropagation: {{ ternary "Bidirectional" "HostToContainer" $helper }}
            {{- if $helper }}
            - {name: cgroups, mountPath: /sys/fs/cgroup}
            - {name: uids, mountPath: /run/paddock-uids}
            {{- end }}
            {{- range $hosts.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
        {{- end }}
      volumes:
        - name: settings
          configMap: {name: {{ .Release.Name }}-host}
        - name: host
          hostPath: {path: {{ $hosts.folder | quote }}, type: DirectoryOrCreate}
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: uids
          hostPath: {path: /run/paddock-uids, type: DirectoryOrCreate}
        {{- range $hosts.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
