# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a confirmed alert fires for a while, and a provisional one does not
    interval: 1m
    input_series:
      - {series: 'up{job="taxastream", instance="a"}', values: 1x60}
      - {series: 'taxastream_process_start_time_seconds{instance="a"}', values: 0x60}
      - {series: 'taxastream_alerts_total{instance="a", kind="novel", level="provisional"}', values: 0x20 1x39}
      - {series: 'taxastream_alerts_total{instance="a", kind="novel", level="confirmed"}', values: 0x30 1x29}
      - {series: 'taxastream_alerts_total{instance="a", kind="watchlist", level="confirmed"}', values: 0x35 1x24}
    promql_expr_test:
      - {eval_time: 25m, expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', exp_samples: []}
      - eval_time: 32m
        expr: *firing
        exp_samples: [{labels: '{alertname="TaxastreamNovelTaxon"}', value: 1}]
      - eval_time: 48m
        expr: *firing
        exp_samples: [{labels: '{alertname="TaxastreamWatchlistHit"}', value: 1}]
      - {eval_time: 55m, expr: *firing, exp_samples: []}

  - name: events from before the first scrape fire too
    interval: 1m
    input_series:
      - {series: 'up{job="taxastream", instance="a"}', values: 1x30}
      - {series: 'taxastream_process_start_time_seconds{instance="a"}', values: 0x30}
      - {series: 'taxastream_alerts_total{instance="a", kind="novel", level="confirmed"}', values: 1x30}
      - {series: 'taxastream_rejected_messages_total{instance="a"}', values: 2x30}
      - {series: 'taxastream_losses_total{instance="a"}', values: 1x30}
    promql_expr_test:
      - eval_time: 2m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TaxastreamNovelTaxon"}', value: 1}
          - {labels: '{alertname="TaxastreamRejectedMessages"}', value: 1}
          - {labels: '{alertname="TaxastreamReadsLost"}', value: 1}
      - {eval_time: 20m, expr: *firing, exp_samples: []}

  - name: lag, a stall and a dead worker fire only once they last
    interval: 1m
    input_series:
      - {series: 'up{job="taxastream", instance="a"}', values: 1x20}
      - {series: 'up{job="taxastream", instance="b"}', values: 1 0 1 1 1 1 0x14}
      - {series: 'taxastream_healthy{instance="a"}', values: 1 0 1 1 1 1 0x14}
      - {series: 'taxastream_consumer_lag{topic="taxastream.reads", partition="0"}', values: 600x20}
      - {series: 'taxastream_consumer_lag{topic="taxastream.reads", partition="1"}', values: 600x20}
    promql_expr_test:
      - {eval_time: 5m, expr: *firing, exp_samples: []}
      - eval_time: 11m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TaxastreamLag"}', value: 1}
          - {labels: '{alertname="TaxastreamStalled"}', value: 1}
          - {labels: '{alertname="TaxastreamDown"}', value: 1}
