# Each alert fires on its fault, and is quiet without it.
rule_files: [../../charts/hookjet/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - series: 'hookjet_requests_total{namespace="shop", endpoint="stripe", result="refused", reason="stream_full"}'
        values: _x9 1x30
    alert_rule_test:
      - {alertname: HookjetRefusingEvents, eval_time: 25m, exp_alerts: []}
      - alertname: HookjetRefusingEvents
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, endpoint: stripe, reason: stream_full}
            exp_annotations: {summary: "shop/stripe refused requests with the reason stream_full"}
  - interval: 1m
    input_series:
      - series: 'hookjet_requests_total{namespace="shop", endpoint="stripe", result="stored"}'
        values: 0+10x90
      - series: 'hookjet_requests_total{namespace="shop", endpoint="stripe", result="rejected", reason="bad_signature"}'
        values: 0x30 0+5x60
    alert_rule_test:
      - {alertname: HookjetSignatureFailures, eval_time: 30m, exp_alerts: []}
      - alertname: HookjetSignatureFailures
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, endpoint: stripe}
            exp_annotations: {summary: "More than 10% of the requests to shop/stripe fail verification"}
  - interval: 1m
    input_series:
      - series: 'hookjet_requests_total{namespace="shop", endpoint="stripe", result="stored"}'
        values: 0+1x1500 1500x500
    alert_rule_test:
      - {alertname: HookjetEndpointSilent, eval_time: 27h, exp_alerts: []}
      - alertname: HookjetEndpointSilent
        eval_time: 32h
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, endpoint: stripe}
            exp_annotations: {summary: "shop/stripe has stored no event for 6 hours, although it stored events at this time yesterday"}
  - interval: 1m
    input_series:
      - series: 'hookjet_subscription_dead_letters{namespace="shop", subscription="billing"}'
        values: 3x20 4x100
    alert_rule_test:
      - {alertname: HookjetDeadLettersGrowing, eval_time: 100m, exp_alerts: []}
      - alertname: HookjetDeadLettersGrowing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, subscription: billing}
            exp_annotations: {summary: "shop/billing has new dead letters"}
  - interval: 1m
    input_series:
      - series: 'hookjet_subscription_pending_events{namespace="shop", subscription="billing"}'
        values: 400-10x39 5x60
      - series: 'hookjet_subscription_unacknowledged_events{namespace="shop", subscription="billing"}'
        values: 2x100
    alert_rule_test:
      - {alertname: HookjetSubscriptionStalled, eval_time: 35m, exp_alerts: []}
      - alertname: HookjetSubscriptionStalled
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, subscription: billing}
            exp_annotations: {summary: "shop/billing is not keeping up with its events"}
  - interval: 1m
    input_series:
      - series: 'hookjet_stream_bytes{namespace="shop", stream="HOOKJET_shop", kind="events"}'
        values: 79x20 90x20
      - series: 'hookjet_stream_reserved_bytes{namespace="shop", stream="HOOKJET_shop", kind="events"}'
        values: 100x41
    alert_rule_test:
      - {alertname: HookjetStreamFilling, eval_time: 15m, exp_alerts: []}
      - alertname: HookjetStreamFilling
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, stream: HOOKJET_shop}
            exp_annotations: {summary: "HOOKJET_shop is nearly full"}
  - interval: 1m
    input_series:
      - {series: 'hookjet_stream_bytes{namespace="shop", stream="BODIES", kind="bodies"}', values: 90x10}
      - {series: 'hookjet_stream_reserved_bytes{namespace="shop", stream="BODIES", kind="bodies"}', values: 100x10}
    alert_rule_test:
      - alertname: HookjetStreamFilling
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, stream: BODIES}
            exp_annotations: {summary: "BODIES is nearly full"}
  - interval: 1m
    input_series:
      - {series: 'hookjet_stream_bytes{namespace="gone", stream="GONE", kind="events"}', values: 100x10}
      - {series: 'hookjet_stream_reserved_bytes{namespace="gone", stream="GONE", kind="events"}', values: 100x10}
      - {series: 'hookjet_stream_guaranteed_bytes{namespace="gone", stream="GONE", kind="events"}', values: 0x10}
    alert_rule_test:
      - {alertname: HookjetStreamFilling, eval_time: 10m, exp_alerts: []}
  - interval: 1m
    input_series:
      - {series: hookjet_storage_reserved_bytes, values: 79x20 85x20}
      - {series: hookjet_storage_capacity_bytes, values: 100x41}
    alert_rule_test:
      - {alertname: HookjetPoolFilling, eval_time: 20m, exp_alerts: []}
      - alertname: HookjetPoolFilling
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The streams have reserved 85% of the storage of NATS"}
  - interval: 1m
    input_series:
      - series: 'hookjet_consumer_missed_dead_letters{stream="HOOKJET_shop", consumer="own"}'
        values: 0 1 0x10 1x20
    alert_rule_test:
      - {alertname: HookjetDeadLettersMissed, eval_time: 8m, exp_alerts: []}
      - alertname: HookjetDeadLettersMissed
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical, stream: HOOKJET_shop, consumer: own}
            exp_annotations: {summary: "own has events that are neither acknowledged nor dead-lettered"}
  - interval: 1m
    input_series:
      - series: 'hookjet_dispatcher_failures_total{stream="HOOKJET_shop"}'
        values: 0 5x20 5+1x30
    alert_rule_test:
      - {alertname: HookjetDispatcherFailing, eval_time: 18m, exp_alerts: []}
      - alertname: HookjetDispatcherFailing
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, stream: HOOKJET_shop}
            exp_annotations: {summary: "Events of HOOKJET_shop cannot be dead-lettered or retired"}
  - interval: 1m
    input_series:
      - series: 'hookjet_ledger_lag_seconds{instance="a", stream="HOOKJET_shop"}'
        values: 20x10 80+60x10
    alert_rule_test:
      - {alertname: HookjetLedgerLagging, eval_time: 9m, exp_alerts: []}
      - alertname: HookjetLedgerLagging
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Receiver a has not read the ids of the latest stored events"}
  - interval: 1m
    input_series:
      - series: 'hookjet_ledger_ids{instance="a", stream="A"}'
        values: 40x20
      - series: 'hookjet_ledger_ids{instance="a", stream="B"}'
        values: 30x10 45x10
      - series: 'hookjet_ledger_ids_limit{instance="a"}'
        values: 100x21
    alert_rule_test:
      - {alertname: HookjetLedgerMemory, eval_time: 5m, exp_alerts: []}
      - alertname: HookjetLedgerMemory
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Receiver a is running out of memory for event ids"}
  - interval: 1m
    input_series:
      - series: 'hookjet_clock_seconds{instance="a"}'
        values: 1+60x10 700+60x20
    alert_rule_test:
      - {alertname: HookjetClockSkew, eval_time: 9m, exp_alerts: []}
      - alertname: HookjetClockSkew
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "The clock of receiver a differs from Prometheus's clock by more than 30 s"}
  - interval: 1m
    input_series:
      - {series: 'hookjet_clock_seconds{instance="a"}', values: 0+60x40}
      - {series: 'hookjet_ledger_ids{instance="a", stream="A"}', values: 1x40}
      - {series: 'hookjet_stream_bytes{stream="A"}', values: 1x10}
    alert_rule_test:
      - {alertname: HookjetNoDispatchers, eval_time: 10m, exp_alerts: []}
      - alertname: HookjetNoDispatchers
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No dispatcher reports metrics, so the streams may fill up without an alert"}
      - {alertname: HookjetNoReceivers, eval_time: 40m, exp_alerts: []}
      - alertname: HookjetNoReceivers
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No receiver reports metrics, so webhooks may be failing"}
  - interval: 1m
    input_series:
      - {series: 'hookjet_dispatcher_lost_events_total{namespace="guest", subscription="audit"}', values: _x9 3x120}
    alert_rule_test:
      - {alertname: HookjetDeadLettersMissed, eval_time: 2h, exp_alerts: []}
      - alertname: HookjetDeadLettersMissed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: guest, subscription: audit}
            exp_annotations: {summary: "audit has events that are neither acknowledged nor dead-lettered"}
  - interval: 1m
    input_series:
      # Dispatcher a is replaced during the failure.
      - {series: 'hookjet_backfill_failing{instance="a", namespace="shop", endpoint="github"}', values: 0x4 1x29 stale}
      - {series: 'hookjet_backfill_failing{instance="b", namespace="shop", endpoint="github"}', values: _x35 0 1x39 0x20}
      - {series: 'hookjet_backfill_failing{instance="a", namespace="shop", endpoint="mended"}', values: 0x4 1x29 0x60}
    alert_rule_test:
      - {alertname: HookjetBackfillFailing, eval_time: 1h, exp_alerts: []}
      - alertname: HookjetBackfillFailing
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, endpoint: github}
            exp_annotations: {summary: "The backfill of shop/github has been failing for an hour"}
      - {alertname: HookjetBackfillFailing, eval_time: 90m, exp_alerts: []}
  - interval: 1m
    input_series:
      # Dispatcher b takes over in the middle of the outage, and needs a moment to find the target down.
      - {series: 'hookjet_push_target_down{instance="a", namespace="shop", subscription="billing"}', values: 0x4 1x9 stale}
      - {series: 'hookjet_push_target_down{instance="b", namespace="shop", subscription="billing"}', values: _x15 0 1x9 0x10}
      - {series: 'hookjet_push_target_down{instance="a", namespace="shop", subscription="restarted"}', values: 0x4 1 1 0x30}
    alert_rule_test:
      - {alertname: HookjetTargetDown, eval_time: 9m, exp_alerts: []}
      - alertname: HookjetTargetDown
        eval_time: 10m
        exp_alerts: &billingIsDown
          - exp_labels: {severity: warning, namespace: shop, subscription: billing}
            exp_annotations: {summary: "The target of shop/billing is down, so its events wait"}
      - {alertname: HookjetTargetDown, eval_time: 16m, exp_alerts: *billingIsDown}
      - {alertname: HookjetTargetDown, eval_time: 30m, exp_alerts: []}
  - interval: 1m
    input_series:
      - {series: 'hookjet_push_held_key_seconds{namespace="shop", subscription="billing"}', values: 0+60x25 0x10}
      - {series: 'hookjet_push_target_down{namespace="shop", subscription="billing"}', values: 0x36}
      - {series: 'hookjet_push_held_key_seconds{namespace="shop", subscription="down"}', values: 0+60x36}
      - {series: 'hookjet_push_target_down{namespace="shop", subscription="down"}', values: 1x36}
    alert_rule_test:
      - {alertname: HookjetKeyHeld, eval_time: 15m, exp_alerts: []}
      - alertname: HookjetKeyHeld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, subscription: billing}
            exp_annotations: {summary: "An event of shop/billing has held the later events of its key for over 15 minutes"}
      - {alertname: HookjetKeyHeld, eval_time: 30m, exp_alerts: []}
  # A series first appears with the value 1, and later grows once. Strangers and failures of `require` cause no alert.
  - interval: 1m
    input_series:
      - series: 'hookjet_kept_requests_total{namespace="shop", endpoint="github", store="quarantine", result="kept", sender="known"}'
        values: _x9 1x90 2x20
      - series: 'hookjet_kept_requests_total{namespace="shop", endpoint="github", store="quarantine", result="full", sender="known"}'
        values: _x9 1x90 2x20
      - series: 'hookjet_kept_requests_total{namespace="shop", endpoint="github", store="spool", result="failed", sender="known"}'
        values: _x9 1x120
      - series: 'hookjet_kept_requests_total{namespace="shop", endpoint="flooded", store="quarantine", result="kept", sender="stranger"}'
        values: _x3 1000+1000x120
      - series: 'hookjet_kept_requests_total{namespace="shop", endpoint="flooded", store="quarantine", result="full", sender="stranger"}'
        values: _x3 1000+1000x120
      - series: 'hookjet_kept_requests_total{namespace="shop", endpoint="strict", store="quarantine", result="kept", sender="verified"}'
        values: 1+1x120
      - series: 'hookjet_kept_requests_total{namespace="shop", endpoint="strict", store="quarantine", result="full", sender="verified"}'
        values: 1+1x120
      - series: 'hookjet_kept_requests_total{namespace="shop", endpoint="spooling", store="spool", result="kept", sender="known"}'
        values: 1+1x120
    alert_rule_test:
      - {alertname: HookjetKnownSenderQuarantined, eval_time: 8m, exp_alerts: []}
      - {alertname: HookjetRequestsNotKept, eval_time: 8m, exp_alerts: []}
      - alertname: HookjetKnownSenderQuarantined
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, endpoint: github}
            exp_annotations: {summary: "shop/github has quarantined requests of a known sender, so its Secret may be wrong"}
      - alertname: HookjetRequestsNotKept
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, endpoint: github, store: quarantine, result: full}
            exp_annotations: {summary: "shop/github may be losing events, because the quarantine did not take their requests (full)"}
          - exp_labels: {severity: critical, namespace: shop, endpoint: github, store: spool, result: failed}
            exp_annotations: {summary: "shop/github may be losing events, because the spool did not take their requests (failed)"}
      - {alertname: HookjetKnownSenderQuarantined, eval_time: 90m, exp_alerts: []}
      - {alertname: HookjetRequestsNotKept, eval_time: 90m, exp_alerts: []}
      - alertname: HookjetKnownSenderQuarantined
        eval_time: 105m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, endpoint: github}
            exp_annotations: {summary: "shop/github has quarantined requests of a known sender, so its Secret may be wrong"}
      - alertname: HookjetRequestsNotKept
        eval_time: 105m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, endpoint: github, store: quarantine, result: full}
            exp_annotations: {summary: "shop/github may be losing events, because the quarantine did not take their requests (full)"}
  - interval: 1m
    input_series:
      - series: 'hookjet_spool_requests{namespace="shop", instance="a"}'
        values: 0x5 3x5 0x5 3x30
      - series: 'hookjet_spool_finished_total{namespace="shop", endpoint="github", result="rejected"}'
        values: _x9 1x120
      - series: 'hookjet_spool_finished_total{namespace="shop", endpoint="github", result="expired"}'
        values: _x9 1x90 2x20
      - series: 'hookjet_spool_finished_total{namespace="shop", endpoint="healthy", result="stored"}'
        values: 1+1x120
      - series: 'hookjet_spool_finished_total{namespace="shop", endpoint="healthy", result="duplicate"}'
        values: 1+1x120
    alert_rule_test:
      - {alertname: HookjetSpoolNotEmptying, eval_time: 22m, exp_alerts: []}
      - alertname: HookjetSpoolNotEmptying
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop}
            exp_annotations: {summary: "Events of shop have been waiting in the receivers' spools for 10 minutes"}
      - {alertname: HookjetSpoolDroppedEvents, eval_time: 8m, exp_alerts: []}
      - alertname: HookjetSpoolDroppedEvents
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, endpoint: github}
            exp_annotations: {summary: "A receiver has dropped events of shop/github from its spool"}
      - {alertname: HookjetSpoolDroppedEvents, eval_time: 90m, exp_alerts: []}
      - alertname: HookjetSpoolDroppedEvents
        eval_time: 105m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, endpoint: github}
            exp_annotations: {summary: "A receiver has dropped events of shop/github from its spool"}
