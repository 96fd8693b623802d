groups:
  - name: npucheck
    rules:
      - alert: NpuNodeFailing
        expr: npucheck_check_status{scope="node", status="fail"} == 1
        annotations:
          summary: "{{ $labels.instance }} fails {{ $labels.check }}"
      - alert: NpuNodeUnknown
        expr: npucheck_verdict{verdict="unknown"} == 1
        for: 15m
      - alert: NpucheckStale
        expr: time() - npucheck_last_run_timestamp_seconds > 900
