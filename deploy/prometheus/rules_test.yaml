# promtool test rules deploy/prometheus/rules_test.yaml
# Each trouble begins in the second minute. Beside it is a GPU whose finding is mere information, or a healthy instance.
rule_files: [../helm/gpuwhy/rules.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'gpuwhy_finding{host="a",gpu="0",id="hang",severity="critical"}', values: "_ _ 1x40" }
      - { series: 'gpuwhy_finding{host="a",gpu="1",id="hang",severity="info"}', values: "1x40" }
    alert_rule_test:
      - { alertname: GpuHang, eval_time: 1m, exp_alerts: [] }
      - alertname: GpuHang
        eval_time: 2m
        exp_alerts:
          - exp_labels: { host: a, gpu: "0", severity: critical }
            exp_annotations: { summary: a GPU 0 looks busy but does no work, runbook_url: "docs/reference/findings.md#hang" }
  - interval: 1m
    input_series:
      - { series: 'gpuwhy_finding{host="a",gpu="0",id="gpu-fault",severity="critical"}', values: "_ _ 1x40" }
      - { series: 'gpuwhy_finding{host="a",gpu="1",id="gpu-fault",severity="info"}', values: "1x40" }
    alert_rule_test:
      - { alertname: GpuFault, eval_time: 1m, exp_alerts: [] }
      - alertname: GpuFault
        eval_time: 2m
        exp_alerts:
          - exp_labels: { host: a, gpu: "0", severity: critical }
            exp_annotations: { summary: a GPU 0 has a fault, runbook_url: "docs/reference/findings.md#gpu-fault" }
  - interval: 1m
    input_series:
      - { series: 'gpuwhy_finding{host="a",gpu="0",id="gpu-lost",severity="critical"}', values: "_ _ 1x40" }
      - { series: 'gpuwhy_finding{host="a",gpu="1",id="gpu-lost",severity="info"}', values: "1x40" }
    alert_rule_test:
      - { alertname: GpuLost, eval_time: 1m, exp_alerts: [] }
      - alertname: GpuLost
        eval_time: 2m
        exp_alerts:
          - exp_labels: { host: a, gpu: "0", severity: critical }
            exp_annotations: { summary: a GPU 0 is lost, runbook_url: "docs/reference/findings.md#gpu-lost" }
  - interval: 1m
    input_series:
      - { series: 'gpuwhy_finding{host="a",gpu="0",id="work-stopped",severity="warning"}', values: "_ _ 1x40" }
      - { series: 'gpuwhy_finding{host="a",gpu="1",id="work-stopped",severity="info"}', values: "1x40" }
    alert_rule_test:
      - { alertname: GpuWorkStopped, eval_time: 5m, exp_alerts: [] }
      - alertname: GpuWorkStopped
        eval_time: 6m
        exp_alerts:
          - exp_labels: { host: a, gpu: "0", severity: warning }
            exp_annotations: { summary: a GPU 0 has a job that has stopped working, runbook_url: "docs/reference/findings.md#work-stopped" }
  - interval: 1m
    input_series:
      - { series: 'gpuwhy_finding{host="a",gpu="0",id="idle-held",severity="warning"}', values: "_ _ 1x40" }
      - { series: 'gpuwhy_finding{host="a",gpu="1",id="idle-held",severity="info"}', values: "1x40" }
    alert_rule_test:
      - { alertname: GpuHeldIdle, eval_time: 1m, exp_alerts: [] }
      - alertname: GpuHeldIdle
        eval_time: 2m
        exp_alerts:
          - exp_labels: { host: a, gpu: "0", severity: warning }
            exp_annotations: { summary: a GPU 0 is taken and does no work, runbook_url: "docs/reference/findings.md#idle-held" }
  - interval: 1m
    input_series:
      - { series: 'gpuwhy_finding{host="a",gpu="0",id="unused-gpu",severity="warning"}', values: "_ _ 1x40" }
      - { series: 'gpuwhy_finding{host="a",gpu="1",id="unused-gpu",severity="info"}', values: "1x40" }
    alert_rule_test:
      - { alertname: GpuUnused, eval_time: 16m, exp_alerts: [] }
      - alertname: GpuUnused
        eval_time: 17m
        exp_alerts:
          - exp_labels: { host: a, gpu: "0", severity: warning }
            exp_annotations: { summary: a GPU 0 is not used by the job that has it, runbook_url: "docs/reference/findings.md#unused-gpu" }
  - interval: 1m
    input_series:
      - { series: 'gpuwhy_finding{host="a",gpu="0",id="straggler",severity="warning"}', values: "_ _ 1x40" }
      - { series: 'gpuwhy_finding{host="a",gpu="1",id="straggler",severity="info"}', values: "1x40" }
    alert_rule_test:
      - { alertname: GpuStraggler, eval_time: 11m, exp_alerts: [] }
      - alertname: GpuStraggler
        eval_time: 12m
        exp_alerts:
          - exp_labels: { host: a, gpu: "0", severity: warning }
            exp_annotations: { summary: a GPU 0 slows down its whole job, runbook_url: "docs/reference/findings.md#straggler" }
  - interval: 1m
    input_series:
      - { series: 'gpuwhy_finding{host="a",gpu="0",id="input-starved",severity="warning"}', values: "_ _ 1x40" }
      - { series: 'gpuwhy_finding{host="a",gpu="1",id="input-starved",severity="info"}', values: "1x40" }
    alert_rule_test:
      - { alertname: GpuStarved, eval_time: 31m, exp_alerts: [] }
      - alertname: GpuStarved
        eval_time: 32m
        exp_alerts:
          - exp_labels: { host: a, gpu: "0", severity: warning }
            exp_annotations: { summary: a GPU 0 waits for its input, runbook_url: "docs/reference/findings.md#input-starved" }
  - interval: 1m
    input_series:
      - { series: 'gpuwhy_finding{host="a",gpu="0",id="thermal-throttling",severity="warning"}', values: "_ _ 1x40" }
      - { series: 'gpuwhy_finding{host="a",gpu="1",id="thermal-throttling",severity="info"}', values: "1x40" }
    alert_rule_test:
      - { alertname: GpuThermalThrottling, eval_time: 6m, exp_alerts: [] }
      - alertname: GpuThermalThrottling
        eval_time: 7m
        exp_alerts:
          - exp_labels: { host: a, gpu: "0", severity: warning }
            exp_annotations: { summary: a GPU 0 is slowed by heat, runbook_url: "docs/reference/findings.md#thermal-throttling" }
  - interval: 1m
    input_series:
      - { series: 'gpuwhy_finding{host="a",gpu="0",id="hardware-slowdown",severity="warning"}', values: "_ _ 1x40" }
      - { series: 'gpuwhy_finding{host="a",gpu="1",id="hardware-slowdown",severity="info"}', values: "1x40" }
    alert_rule_test:
      - { alertname: GpuHardwareSlowdown, eval_time: 2m, exp_alerts: [] }
      - alertname: GpuHardwareSlowdown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { host: a, gpu: "0", severity: warning }
            exp_annotations: { summary: a GPU 0 is slowed by its hardware, runbook_url: "docs/reference/findings.md#hardware-slowdown" }
  - interval: 1m
    input_series:
      - { series: 'gpuwhy_finding{host="a",gpu="0",id="cooling-degraded",severity="warning"}', values: "_ _ 1x40" }
      - { series: 'gpuwhy_finding{host="a",gpu="1",id="cooling-degraded",severity="info"}', values: "1x40" }
    alert_rule_test:
      - { alertname: GpuCoolingDegraded, eval_time: 6m, exp_alerts: [] }
      - alertname: GpuCoolingDegraded
        eval_time: 7m
        exp_alerts:
          - exp_labels: { host: a, gpu: "0", severity: warning }
            exp_annotations: { summary: a GPU 0 is poorly cooled, runbook_url: "docs/reference/findings.md#cooling-degraded" }
  - interval: 1m
    input_series:
      - { series: 'gpuwhy_finding{host="a",gpu="0",id="power-capped",severity="warning"}', values: "_ _ 1x40" }
      - { series: 'gpuwhy_finding{host="a",gpu="1",id="power-capped",severity="info"}', values: "1x40" }
    alert_rule_test:
      - { alertname: GpuPowerCapped, eval_time: 16m, exp_alerts: [] }
      - alertname: GpuPowerCapped
        eval_time: 17m
        exp_alerts:
          - exp_labels: { host: a, gpu: "0", severity: warning }
            exp_annotations: { summary: a GPU 0 has a lowered power limit, runbook_url: "docs/reference/findings.md#power-capped" }
  - interval: 1m
    input_series:
      - { series: 'gpuwhy_finding{host="a",gpu="0",id="memory-leak",severity="warning"}', values: "_ _ 1x40" }
      - { series: 'gpuwhy_finding{host="a",gpu="1",id="memory-leak",severity="info"}', values: "1x40" }
    alert_rule_test:
      - { alertname: GpuMemoryLeak, eval_time: 1m, exp_alerts: [] }
      - alertname: GpuMemoryLeak
        eval_time: 2m
        exp_alerts:
          - exp_labels: { host: a, gpu: "0", severity: warning }
            exp_annotations: { summary: a GPU 0 is filling its memory, runbook_url: "docs/reference/findings.md#memory-leak" }
  - interval: 1m
    input_series:
      - { series: 'gpuwhy_finding{host="a",gpu="0",id="memory-spill",severity="warning"}', values: "_ _ 1x40" }
      - { series: 'gpuwhy_finding{host="a",gpu="1",id="memory-spill",severity="info"}', values: "1x40" }
    alert_rule_test:
      - { alertname: GpuMemorySpill, eval_time: 6m, exp_alerts: [] }
      - alertname: GpuMemorySpill
        eval_time: 7m
        exp_alerts:
          - exp_labels: { host: a, gpu: "0", severity: warning }
            exp_annotations: { summary: a GPU 0 works from system memory, runbook_url: "docs/reference/findings.md#memory-spill" }
  - interval: 1m
    input_series:
      - { series: 'gpuwhy_finding{host="a",gpu="0",id="link-degraded",severity="warning"}', values: "_ _ 1x40" }
      - { series: 'gpuwhy_finding{host="a",gpu="1",id="link-degraded",severity="info"}', values: "1x40" }
    alert_rule_test:
      - { alertname: GpuLinkDegraded, eval_time: 6m, exp_alerts: [] }
      - alertname: GpuLinkDegraded
        eval_time: 7m
        exp_alerts:
          - exp_labels: { host: a, gpu: "0", severity: warning }
            exp_annotations: { summary: a GPU 0 has a poor link, runbook_url: "docs/reference/findings.md#link-degraded" }
  - interval: 1m
    input_series:
      - { series: 'gpuwhy_collector_state{state="driver-unresponsive",instance="a"}', values: "0 0 1x40" }
      - { series: 'gpuwhy_collector_state{state="driver-unresponsive",instance="b"}', values: "0x40" }
    alert_rule_test:
      - { alertname: GpuDriverUnresponsive, eval_time: 2m, exp_alerts: [] }
      - alertname: GpuDriverUnresponsive
        eval_time: 3m
        exp_alerts:
          - exp_labels: { instance: a, severity: critical }
            exp_annotations: { summary: a has a driver that does not answer, runbook_url: "docs/reference/findings.md#driver-unresponsive" }
  - interval: 1m
    input_series:
      - { series: 'gpuwhy_history_ok{instance="a"}', values: "1 1 0x40" }
      - { series: 'gpuwhy_history_ok{instance="b"}', values: "1x40" }
    alert_rule_test:
      - { alertname: GpuwhyHistoryNotWritten, eval_time: 16m, exp_alerts: [] }
      - alertname: GpuwhyHistoryNotWritten
        eval_time: 17m
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations: { summary: a cannot write its history, runbook_url: "docs/operators/history.md#what-is-kept" }
  - interval: 1m
    input_series:
      - { series: 'up{job="gpuwhy",instance="a"}', values: "1 1 0x40" }
      - { series: 'up{job="gpuwhy",instance="b"}', values: "1x40" }
    alert_rule_test:
      - { alertname: GpuwhyDown, eval_time: 6m, exp_alerts: [] }
      - alertname: GpuwhyDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations: { summary: a cannot be scraped, runbook_url: "docs/operators/serve.md#routes" }
  - interval: 1m
    input_series:
      - { series: 'gpuwhy_finding{host="a",gpu="0",server="vllm",address="x:1",id="server-saturated",cause="cpu",severity="warning"}', values: "_ _ 1x40" }
      - { series: 'gpuwhy_finding{host="a",gpu="1",server="vllm",address="x:1",id="server-saturated",cause="cpu",severity="warning"}', values: "_ _ 1x40" }
      - { series: 'gpuwhy_finding{host="a",server="vllm",address="x:2",id="server-saturated",cause="cpu",severity="warning"}', values: "_ _ 1x40" }
      - { series: 'gpuwhy_finding{host="a",server="vllm",address="x:3",id="server-saturated",cause="cpu",severity="info"}', values: "1x40" }
    alert_rule_test:
      - { alertname: ModelServerSaturated, eval_time: 6m, exp_alerts: [] }
      - alertname: ModelServerSaturated
        eval_time: 7m
        exp_alerts:
          - exp_labels: { host: a, server: vllm, address: "x:1", cause: cpu, severity: warning }
            exp_annotations: { summary: "a vllm on x:1 cannot keep up with its requests", runbook_url: "docs/reference/findings.md#server-saturated" }
          - exp_labels: { host: a, server: vllm, address: "x:2", cause: cpu, severity: warning }
            exp_annotations: { summary: "a vllm on x:2 cannot keep up with its requests", runbook_url: "docs/reference/findings.md#server-saturated" }
  - interval: 1m
    input_series:
      - { series: 'gpuwhy_finding{host="a",gpu="0",server="vllm",address="x:1",id="hang",severity="critical"}', values: "_ _ 1x40" }
      - { series: 'gpuwhy_finding{host="a",server="vllm",address="x:2",id="hang",severity="info"}', values: "1x40" }
    alert_rule_test:
      - { alertname: GpuHang, eval_time: 2m, exp_alerts: [] }
      - { alertname: ModelServerHang, eval_time: 1m, exp_alerts: [] }
      - alertname: ModelServerHang
        eval_time: 2m
        exp_alerts:
          - exp_labels: { host: a, server: vllm, address: "x:1", severity: critical }
            exp_annotations: { summary: "a vllm on x:1 has requests and completes no step", runbook_url: "docs/reference/findings.md#hang" }
