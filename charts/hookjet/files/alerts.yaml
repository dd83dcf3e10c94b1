# Each alert has an entry in docs/platform/runbook.md.
groups:
  - name: hookjet
    rules:
      - alert: HookjetNoReceivers
        expr: absent(hookjet_clock_seconds)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No receiver reports metrics, so webhooks may be failing
      - alert: HookjetNoDispatchers
        expr: absent(hookjet_stream_bytes) and on () count(hookjet_ledger_ids) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No dispatcher reports metrics, so the streams may fill up without an alert
      - alert: HookjetRefusingEvents
        # increase() misses the first value of a new series, so the second line also matches new series.
        expr: |
          sum by (namespace, endpoint, reason) (
            increase(hookjet_requests_total{result="refused"}[5m]) > 0
            or (hookjet_requests_total{result="refused"} unless hookjet_requests_total offset 5m)
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.endpoint }} refused requests with the reason {{ $labels.reason }}"
      - alert: HookjetSignatureFailures
        expr: |
          sum by (namespace, endpoint) (rate(hookjet_requests_total{reason=~".*_(signature|timestamp|header|gzip|key|account|allowed)"}[15m]))
          / sum by (namespace, endpoint) (rate(hookjet_requests_total[15m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "More than 10% of the requests to {{ $labels.namespace }}/{{ $labels.endpoint }} fail verification"
      - alert: HookjetKnownSenderQuarantined
        # Strangers cannot cause this alert or the next one. A request that failed `require` has the sender "verified".
        expr: |
          sum by (namespace, endpoint) (
            increase(hookjet_kept_requests_total{store="quarantine", result="kept", sender="known"}[1h]) > 0
            or (hookjet_kept_requests_total{store="quarantine", result="kept", sender="known"} unless hookjet_kept_requests_total offset 1h)
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.endpoint }} has quarantined requests of a known sender, so its Secret may be wrong"
      - alert: HookjetRequestsNotKept
        expr: |
          sum by (namespace, endpoint, store, result) (
            increase(hookjet_kept_requests_total{result!="kept", sender="known"}[15m]) > 0
            or (hookjet_kept_requests_total{result!="kept", sender="known"} unless hookjet_kept_requests_total offset 15m)
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.endpoint }} may be losing events, because the {{ $labels.store }} did not take their requests ({{ $labels.result }})"
      - alert: HookjetSpoolNotEmptying
        expr: sum by (namespace) (hookjet_spool_requests) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Events of {{ $labels.namespace }} have been waiting in the receivers' spools for 10 minutes"
      - alert: HookjetSpoolDroppedEvents
        expr: |
          sum by (namespace, endpoint) (
            increase(hookjet_spool_finished_total{result=~"rejected|expired"}[1h]) > 0
            or (hookjet_spool_finished_total{result=~"rejected|expired"} unless hookjet_spool_finished_total offset 1h)
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: "A receiver has dropped events of {{ $labels.namespace }}/{{ $labels.endpoint }} from its spool"
      - alert: HookjetEndpointSilent
        expr: |
          sum by (namespace, endpoint) (increase(hookjet_requests_total{result="stored"}[6h])) == 0
          and sum by (namespace, endpoint) (increase(hookjet_requests_total{result="stored"}[6h] offset 1d)) > 20
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.endpoint }} has stored no event for 6 hours, although it stored events at this time yesterday"
      - alert: HookjetDeadLettersGrowing
        expr: |
          max by (namespace, subscription) (hookjet_subscription_dead_letters)
          > min_over_time(max by (namespace, subscription) (hookjet_subscription_dead_letters)[1h:1m])
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.subscription }} has new dead letters"
      - alert: HookjetSubscriptionStalled
        # The subscription has events that have never been delivered, and their number is not falling.
        expr: |
          max by (namespace, subscription) (hookjet_subscription_pending_events - hookjet_subscription_unacknowledged_events) > 0
          and delta(max by (namespace, subscription) (hookjet_subscription_pending_events - hookjet_subscription_unacknowledged_events)[10m:1m]) >= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.subscription }} is not keeping up with its events"
      - alert: HookjetTargetDown
        # The gauge is 0 for a moment after another dispatcher takes over. max_over_time keeps the alert firing through that moment.
        expr: max by (namespace, subscription) (max_over_time(hookjet_push_target_down[2m])) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The target of {{ $labels.namespace }}/{{ $labels.subscription }} is down, so its events wait"
      - alert: HookjetKeyHeld
        # While a target is down, all of its keys are held, and HookjetTargetDown already reports the cause.
        expr: |
          max by (namespace, subscription) (hookjet_push_held_key_seconds) > 900
          unless max by (namespace, subscription) (max_over_time(hookjet_push_target_down[2m])) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "An event of {{ $labels.namespace }}/{{ $labels.subscription }} has held the later events of its key for over 15 minutes"
      - alert: HookjetStreamFilling
        # Retirement keeps event streams and body stores below 80%. Dead letters do not retire, so their threshold is lower.
        # A stream that can grow does so at 67%. The stream of a deleted owner has no guarantee, and reserves only what it holds.
        expr: |
          max by (namespace, stream) (hookjet_stream_bytes{kind=~"events|bodies"} / hookjet_stream_reserved_bytes > 0.85
            or hookjet_stream_bytes{kind="dead-letters"} / hookjet_stream_reserved_bytes > 0.7)
          unless max by (namespace, stream) (hookjet_stream_guaranteed_bytes) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.stream }} is nearly full"
      - alert: HookjetPoolFilling
        # The largest streams start to give way at 94%.
        expr: max(hookjet_storage_reserved_bytes / hookjet_storage_capacity_bytes) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The streams have reserved {{ $value | humanizePercentage }} of the storage of NATS"
      - alert: HookjetDeadLettersMissed
        expr: |
          max by (stream, consumer) (hookjet_consumer_missed_dead_letters) > 0
          or sum by (namespace, subscription) (
            increase(hookjet_dispatcher_lost_events_total[1h]) > 0
            or (hookjet_dispatcher_lost_events_total unless hookjet_dispatcher_lost_events_total offset 1h)
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.consumer }}{{ $labels.subscription }} has events that are neither acknowledged nor dead-lettered"
      - alert: HookjetDispatcherFailing
        expr: sum by (stream) (increase(hookjet_dispatcher_failures_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Events of {{ $labels.stream }} cannot be dead-lettered or retired"
      - alert: HookjetBackfillFailing
        expr: max by (namespace, endpoint) (max_over_time(hookjet_backfill_failing[2m])) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The backfill of {{ $labels.namespace }}/{{ $labels.endpoint }} has been failing for an hour"
      - alert: HookjetLedgerLagging
        expr: max by (instance) (hookjet_ledger_lag_seconds) > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Receiver {{ $labels.instance }} has not read the ids of the latest stored events"
      - alert: HookjetLedgerMemory
        expr: |
          sum by (instance) (hookjet_ledger_ids) / max by (instance) (hookjet_ledger_ids_limit) > 0.8
          or max by (instance) (increase(hookjet_ledger_forgotten_ids_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Receiver {{ $labels.instance }} is running out of memory for event ids"
      - alert: HookjetClockSkew
        expr: max by (instance) (abs(hookjet_clock_seconds - timestamp(hookjet_clock_seconds))) > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The clock of receiver {{ $labels.instance }} differs from Prometheus's clock by more than 30 s"
