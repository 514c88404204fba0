rule_files: [alerts.yml]
tests:
  - name: a backlog pages only while nothing is being settled
    interval: 15s
    input_series:
      - series: firstcome_backlog{of="unsettled_records"}
        values: 40x40
      - series: firstcome_settled_total{outcome="issued"}
        values: 0+100x19 2000x20
    alert_rule_test:
      - { eval_time: 4m, alertname: FirstcomeSettlingStalled }
      - { eval_time: 9m, alertname: FirstcomeNoWorker }
      - eval_time: 9m
        alertname: FirstcomeSettlingStalled
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: Claims are waiting in Kafka and none is being settled.
