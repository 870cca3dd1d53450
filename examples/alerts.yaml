# Prometheus alert rules for `crucible autopilot --listen`. docs/observing.md lists the metrics.
groups:
  - name: crucible
    rules:
      - alert: CrucibleDown
        expr: absent(crucible_config_valid)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Crucible is not running, or its metrics cannot be scraped.

      - alert: CrucibleCannotRecord
        expr: increase(crucible_reconcile_errors_total[10m]) > 0 or crucible_worker_stuck_seconds > 60
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The worker cannot write to its database. Check the volume for space.

      - alert: CrucibleProfileRejected
        expr: crucible_config_valid == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The newest revision is not in force. `crucible status` says why.

      # Raise the threshold if cadence.discovery is longer than a few minutes.
      - alert: CruciblePollStale
        expr: crucible_poll_age_seconds > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.repo }} has not been polled for {{ $value | humanizeDuration }}."

      - alert: CrucibleHeld
        expr: crucible_holds{reason!="paused"} > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Turns have been held for an hour ({{ $labels.reason }}). `crucible status` gives the way out."

      - alert: CrucibleRateLimitLow
        expr: crucible_forge_rate_limit_remaining < 200
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: GitHub's rate limit is nearly used up.

      - alert: CrucibleBudgetSpent
        expr: crucible_issues_waiting{reason="daily_usd"} > 0 and ignoring (reason) crucible_budget_reserved_usd == 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: The daily cap has stopped the loop until midnight UTC.

      - alert: CrucibleWaitsForAPerson
        expr: crucible_inbox_oldest_seconds{kind=~"approve|review"} > 3 * 86400
        labels: {severity: info}
        annotations:
          summary: A pack or a pull request has waited for three days. See `crucible inbox`.
