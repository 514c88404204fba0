# Prometheus rules for a job named `firstcome` that scrapes every gateway and worker.
# docs/runbook.md says what to do for each.
groups:
  - name: firstcome
    rules:
      - alert: FirstcomeLedgerBehind
        expr: max(firstcome_ledger_behind) == 1
        labels: { severity: page }
        annotations:
          summary: The database is behind Kafka, as after a restore. Run `firstcome replay`.

      - alert: FirstcomeNotReady
        expr: firstcome_ready == 0 or up{job="firstcome"} == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} is down or cannot use a server. Its /readyz names which."

      - alert: FirstcomeNoWorker
        expr: absent(firstcome_settled_total)
        for: 1m
        labels: { severity: page }
        annotations:
          summary: No worker is running, so accepted claims are not becoming coupons.

      - alert: FirstcomeSettlingStalled
        expr: max(firstcome_backlog{of="unsettled_records"}) > 0 and sum(rate(firstcome_settled_total[1m])) == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: Claims are waiting in Kafka and none is being settled.

      - alert: FirstcomeShedding
        expr: sum(rate(firstcome_http_requests_total{status="503"}[1m])) / sum(rate(firstcome_http_requests_total[1m])) > 0.05
        for: 2m
        labels: { severity: page }
        annotations:
          summary: More than 5% of requests are answered 503.

      - alert: FirstcomeFactsWaiting
        expr: max(firstcome_unrelayed_seconds) > 10
        for: 2m
        labels: { severity: page }
        annotations:
          summary: Facts are not reaching Kafka. A restore would lose them.

      - alert: FirstcomeRebuildingOften
        expr: sum(increase(firstcome_rebuilds_total[15m])) > 5
        labels: { severity: ticket }
        annotations:
          summary: Gates keep being rebuilt. The workers' logs say why.

      - alert: FirstcomeDeadLetters
        expr: max(delta(firstcome_backlog{of="dead_letters"}[1h])) > 0
        labels: { severity: ticket }
        annotations:
          summary: A record of the claims topic could not be used. See `firstcome dead-letters`.

      - alert: FirstcomeEventsLate
        expr: max(firstcome_backlog{of=~"unannounced_records|due_deliveries"}) > 1000
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: Events or webhooks are falling behind.
