# Alerts on gpuwhy's findings. deploy/prometheus/rules_test.yaml tests them.
# Use these or serve's own receivers; with both, each trouble is told twice.
groups:
  - name: gpuwhy
    rules:
      - alert: GpuHang
        expr: max by (host, gpu, cause) (gpuwhy_finding{id="hang", server="", severity!="info"})
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.host }} GPU {{ $labels.gpu }} looks busy but does no work"
          runbook_url: docs/reference/findings.md#hang
      - alert: GpuFault
        expr: max by (host, gpu, cause) (gpuwhy_finding{id="gpu-fault", severity="critical"})
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.host }} GPU {{ $labels.gpu }} has a fault"
          runbook_url: docs/reference/findings.md#gpu-fault
      - alert: GpuLost
        expr: max by (host, gpu, cause) (gpuwhy_finding{id="gpu-lost", severity!="info"})
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.host }} GPU {{ $labels.gpu }} is lost"
          runbook_url: docs/reference/findings.md#gpu-lost
      - alert: GpuWorkStopped
        expr: max by (host, gpu, cause) (gpuwhy_finding{id="work-stopped", severity!="info"})
        for: 4m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} GPU {{ $labels.gpu }} has a job that has stopped working"
          runbook_url: docs/reference/findings.md#work-stopped
      - alert: GpuHeldIdle
        expr: max by (host, gpu, cause) (gpuwhy_finding{id="idle-held", severity!="info"})
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} GPU {{ $labels.gpu }} is taken and does no work"
          runbook_url: docs/reference/findings.md#idle-held
      - alert: GpuUnused
        expr: max by (host, gpu, cause) (gpuwhy_finding{id="unused-gpu", severity!="info"})
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} GPU {{ $labels.gpu }} is not used by the job that has it"
          runbook_url: docs/reference/findings.md#unused-gpu
      - alert: GpuStraggler
        expr: max by (host, gpu, cause) (gpuwhy_finding{id="straggler", severity!="info"})
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} GPU {{ $labels.gpu }} slows down its whole job"
          runbook_url: docs/reference/findings.md#straggler
      - alert: GpuStarved
        expr: max by (host, gpu, cause) (gpuwhy_finding{id="input-starved", severity!="info"})
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} GPU {{ $labels.gpu }} waits for its input"
          runbook_url: docs/reference/findings.md#input-starved
      - alert: GpuThermalThrottling
        expr: max by (host, gpu, cause) (gpuwhy_finding{id="thermal-throttling", severity!="info"})
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} GPU {{ $labels.gpu }} is slowed by heat"
          runbook_url: docs/reference/findings.md#thermal-throttling
      - alert: GpuHardwareSlowdown
        expr: max by (host, gpu, cause) (gpuwhy_finding{id="hardware-slowdown", severity!="info"})
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} GPU {{ $labels.gpu }} is slowed by its hardware"
          runbook_url: docs/reference/findings.md#hardware-slowdown
      - alert: GpuCoolingDegraded
        expr: max by (host, gpu, cause) (gpuwhy_finding{id="cooling-degraded", severity!="info"})
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} GPU {{ $labels.gpu }} is poorly cooled"
          runbook_url: docs/reference/findings.md#cooling-degraded
      - alert: GpuPowerCapped
        expr: max by (host, gpu, cause) (gpuwhy_finding{id="power-capped", severity!="info"})
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} GPU {{ $labels.gpu }} has a lowered power limit"
          runbook_url: docs/reference/findings.md#power-capped
      - alert: GpuMemoryLeak
        expr: max by (host, gpu, cause) (gpuwhy_finding{id="memory-leak", severity!="info"})
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} GPU {{ $labels.gpu }} is filling its memory"
          runbook_url: docs/reference/findings.md#memory-leak
      - alert: GpuMemorySpill
        expr: max by (host, gpu) (gpuwhy_finding{id="memory-spill", severity!="info"})
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} GPU {{ $labels.gpu }} works from system memory"
          runbook_url: docs/reference/findings.md#memory-spill
      - alert: GpuLinkDegraded
        expr: max by (host, gpu, cause) (gpuwhy_finding{id="link-degraded", severity!="info"})
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} GPU {{ $labels.gpu }} has a poor link"
          runbook_url: docs/reference/findings.md#link-degraded
      - alert: ModelServerSaturated
        expr: max by (host, server, address, cause) (gpuwhy_finding{id="server-saturated", severity!="info"})
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} {{ $labels.server }} on {{ $labels.address }} cannot keep up with its requests"
          runbook_url: docs/reference/findings.md#server-saturated
      - alert: ModelServerHang
        expr: max by (host, server, address) (gpuwhy_finding{id="hang", server!="", severity!="info"})
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.host }} {{ $labels.server }} on {{ $labels.address }} has requests and completes no step"
          runbook_url: docs/reference/findings.md#hang
      - alert: GpuDriverUnresponsive
        expr: max by (instance) (gpuwhy_collector_state{state="driver-unresponsive"}) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has a driver that does not answer"
          runbook_url: docs/reference/findings.md#driver-unresponsive
      - alert: GpuwhyHistoryNotWritten
        expr: max by (instance) (gpuwhy_history_ok) == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot write its history"
          runbook_url: docs/operators/history.md#what-is-kept
      - alert: GpuwhyDown
        expr: max by (instance) (up{job="gpuwhy"}) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          runbook_url: docs/operators/serve.md#routes
