# For `promtool test rules`. One sample a minute.
rule_files: [../../examples/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: feedshim_gpu_window_seconds_total{host="a",program="starved.py"}
        values: 0+60x30
      - series: feedshim_gpu_idle_seconds_total{host="a",program="starved.py",cause="upload"}
        values: 0+15x30
      - series: feedshim_gpu_idle_seconds_total{host="a",program="starved.py",cause="host_waiting"}
        values: 0+15x30
      - series: feedshim_gpu_window_seconds_total{host="a",program="busy.py"}
        values: 0+60x30
      - series: feedshim_gpu_idle_seconds_total{host="a",program="busy.py",cause="upload"}
        values: 0+6x30
      - series: feedshim_kernel_launches_total{host="a",program="busy.py"}
        values: 0+1000x30
      - series: feedshim_gpu_quiet_seconds{host="a",program="busy.py"}
        values: 0+0x30
      - series: feedshim_kernel_launches_total{host="a",program="hung.py"}
        values: 500+0x30
      - series: feedshim_gpu_quiet_seconds{host="a",program="hung.py"}
        values: 0+60x30
      - series: feedshim_kernel_launches_total{host="a",program="stuck.py"}
        values: 500+0x30
      - series: feedshim_gpu_quiet_seconds{host="a",program="stuck.py"}
        values: 0+0x30
    promql_expr_test:
      - expr: count by (alertname, program) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="GpuStarved",program="starved.py"}', value: 1}
          - {labels: '{alertname="GpuJobStalled",program="hung.py"}', value: 1}
          - {labels: '{alertname="GpuJobStuck",program="stuck.py"}', value: 1}
