# Prometheus alert rules for the metrics of `feedshim watch --prometheus`; see docs/watching.md.
groups:
  - name: feedshim
    rules:
      - alert: GpuStarved
        expr: |
          sum without (cause) (rate(feedshim_gpu_idle_seconds_total[5m]))
            / rate(feedshim_gpu_window_seconds_total[5m]) > 0.3
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            The GPU of {{ $labels.program }} on {{ $labels.host }} is idle
            {{ $value | humanizePercentage }} of the time
          description: Run `feedshim watch` there for the cause and the advice.

      # The idle counter stands still while the GPU has no work at all, so this needs its own rule.
      - alert: GpuJobStalled
        expr: feedshim_gpu_quiet_seconds > 600
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.program }} on {{ $labels.host }} has given its GPU no work for
            {{ $value | humanizeDuration }}

      # A collective that hangs keeps the GPU busy, but nothing new is launched.
      - alert: GpuJobStuck
        expr: |
          increase(feedshim_kernel_launches_total[5m]) == 0
            and feedshim_kernel_launches_total > 0
            and feedshim_gpu_quiet_seconds < 60
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.program }} on {{ $labels.host }} has launched no kernel for 10 minutes"
