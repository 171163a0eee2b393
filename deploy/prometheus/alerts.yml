# Prometheus's alert rules for Paddock. docs/observability.md says how to load them.
groups:
  - name: paddock-services
    rules:
      - alert: PaddockServiceDown
        expr: up{job=~".*paddock.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          description: Its log says why it ended. Other replicas take its calls meanwhile.

      - alert: PaddockServiceRestarting
        expr: changes(process_start_time_seconds[15m]) > 3 and on (job, instance) paddock_build_info
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has started {{ $value }} times in 15 minutes."
          description: Read the end of its log before each start.

      - alert: PaddockDependencyDown
        expr: paddock_dependency_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach {{ $labels.dependency }}."
          description: Sandboxes run on, but none can be made, and their egress will close.

      - alert: PaddockCallsFailing
        expr: >-
          sum by (job, instance) (rate(paddock_calls_total{code=~"internal|unknown|unavailable"}[5m]))
          / sum by (job, instance) (rate(paddock_calls_total[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.instance }} fail."
          description: The lines "call" in its log give each one's cause and request id.

      - alert: PaddockChoreFailing
        expr: paddock_chore_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.chore }} of {{ $labels.instance }} is held up."
          description: Its log gives the cause, in the line where that began.

      - alert: PaddockCertificateExpiring
        expr: paddock_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.certificate }} certificate of {{ $labels.instance }} ends within a week."
          description: Replace it. A host renews its own long before this, unless it is cut off or removed.

      - alert: PaddockDescriptorsLow
        expr: process_open_fds / process_max_fds > 0.8 and on (job, instance) paddock_build_info
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its descriptors."
          description: Raise its limit on open files, or add a replica.

  - name: paddock-fleet
    rules:
      - alert: PaddockNoHostReady
        expr: max by (job) (paddock_fleet_hosts{host_state="ready"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No host sends heartbeats, so no sandbox can start.
          description: If all fell silent together, look at NATS first.

      - alert: PaddockHostSilent
        expr: max by (job) (paddock_fleet_hosts{host_state="silent"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Hosts that send no heartbeats: {{ $value }}."
          description: "`paddock host list` names them. Mend or remove each."

      - alert: PaddockFleetNearlyFull
        expr: >-
          max by (job) (paddock_fleet_memory_used_bytes{host_state="ready"}
          / paddock_fleet_memory_bytes{host_state="ready"}) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the hosts' memory is promised."
          description: Add a host. Creates will be refused, and a lost host's sandboxes will find no room.

      - alert: PaddockSandboxesFailing
        expr: sum by (job) (increase(paddock_sandbox_events_total{type="failed"}[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "About {{ $value | humanize }} sandboxes have failed in 15 minutes."
          description: The scheduler's log gives each one's cause.

      - alert: PaddockStartsSlow
        expr: >-
          histogram_quantile(0.9, sum by (job, le)
          (rate(paddock_call_duration_seconds_bucket{method="StartSandbox"}[10m]))) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One start of a sandbox in ten takes over 10 seconds.
          description: Look at the hosts' load, and at how fast the store answers.

      - alert: PaddockEventsHeldUp
        expr: max by (job) (paddock_fleet_unsent_events) > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} events wait in Postgres."
          description: None is lost. Look at NATS, and at the room for its JetStream.

  - name: paddock-hosts
    rules:
      - alert: PaddockEgressGatewayAway
        expr: paddock_host_egress_connected == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The worker {{ $labels.instance }} has no egress gateway."
          description: Nothing leaves that host's sandboxes until it is back.

      - alert: PaddockEgressLogIncomplete
        expr: increase(paddock_egress_log_dropped_total{cause="capacity"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has dropped entries of the egress log."
          description: The governor is down, or too slow to take them.

      - alert: PaddockAuditHeldUp
        expr: paddock_spool_bytes > 4194304
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Audit records pile up at {{ $labels.instance }}."
          description: The governor is down or slow. Once a tenant's share is full, its calls fail.

      - alert: PaddockAuditAtRisk
        expr: increase(paddock_spool_faults_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not keep or deliver audit records."
          description: Its log says whether its disk failed, or the governor refused them.

      - alert: PaddockAuditDamaged
        expr: increase(paddock_audit_damage_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: An audit log was changed in the governor's database.
          description: The governor's log names the tenant. Export its log, and verify that.

      - alert: PaddockHostDiskLow
        expr: paddock_host_disk_free_bytes / paddock_host_disk_bytes < 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk left."
          description: Guests' writes fail once it is full. Run `paddock host clear-cache`, or drain it.

  - name: paddock-store
    rules:
      - alert: PaddockStorageFailing
        expr: >-
          sum by (job, operation) (rate(paddock_storage_requests_total{outcome="failed"}[5m]))
          / sum by (job, operation) (rate(paddock_storage_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The store's folder or bucket fails each {{ $labels.operation }} too often."
          description: Pauses and resumes fail with it. The store's log gives the cause.

      - alert: PaddockCollectionFailing
        expr: paddock_store_collection_failing == 1
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: "The garbage collection of {{ $labels.instance }} fails."
          description: Space is not freed. Its log gives the cause.

      # The second half catches the first such call, with which the series begins.
      - alert: PaddockDataDamaged
        expr: >-
          increase(paddock_calls_total{code="data_loss"}[1h]) > 0
          or (paddock_calls_total{code="data_loss"} unless paddock_calls_total offset 1h)
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.method }} at {{ $labels.instance }} has met damaged data."
          description: Run `paddock snapshot verify`, and put back what it names from a backup.
