# Example alert rules for Prometheus. They assume a scrape job named "tallyhold".
groups:
  - name: tallyhold
    rules:
      - alert: TallyholdDown
        expr: up{job="tallyhold"} == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} does not answer, or refuses the scraper's token"

      - alert: TallyholdDiskFull
        expr: tallyhold_disk_full == 1
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} refuses writes until its disk has room"

      - alert: TallyholdNotReady
        expr: tallyhold_ready == 0 unless tallyhold_disk_full == 1
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} takes no writes; its log says why"

      - alert: TallyholdFailingReads
        expr: increase(tallyhold_http_responses_total{status="500"}[5m]) > 0
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} could not read its data; its log names the file"

      - alert: TallyholdSlowCommits
        expr: >
          histogram_quantile(0.99, sum by (instance, le) (rate(tallyhold_commit_seconds_bucket[5m])))
          > 0.5
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "Over 1% of commits on {{ $labels.instance }} take more than half a second"

      - alert: TallyholdShedding
        expr: rate(tallyhold_http_responses_total{status="503"}[5m]) > 1
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} keeps turning requests away"

      - alert: TallyholdConnectionLimit
        expr: increase(tallyhold_refused_connections_total[5m]) > 0
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} has reached its limit of connections"

      - alert: TallyholdFailedLogins
        expr: rate(tallyhold_failed_logins_total[5m]) > 1
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "A client of {{ $labels.instance }} keeps sending a bad or revoked token"

      - alert: TallyholdSinkStuck
        expr: tallyhold_sink_state{state=~"stopped|paused"} == 1
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "The sink {{ $labels.sink }} is {{ $labels.state }}; `tallyhold sinks` says why"

      # Also fires for a database that is down, and for a restored ledger that nobody has resumed.
      - alert: TallyholdSinkBehind
        expr: tallyhold_sink_lag_seconds > 300
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "The sink {{ $labels.sink }} has been behind the ledger for over ten minutes"

      - alert: TallyholdSinkRejections
        expr: tallyhold_sink_manual > 0
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: "The sink {{ $labels.sink }} holds back operations; see `tallyhold cases`"

      - alert: TallyholdSplitBehind
        expr: tallyhold_split_lag_seconds > 60 or tallyhold_split_state{state="stopped"} == 1
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "Payments to the ledger {{ $labels.ledger }} are waiting; `tallyhold split` says why"

      - alert: TallyholdSourceStuck
        expr: tallyhold_source_state{state=~"down|paused"} == 1
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "The source {{ $labels.source }} is {{ $labels.state }}; `tallyhold sources` says why"

      - alert: TallyholdSourceBehind
        expr: tallyhold_source_lag_seconds > 300
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "The source {{ $labels.source }} has been behind its topics for over ten minutes"

      - alert: TallyholdManyOpenHolds
        expr: tallyhold_open_holds > 40000000
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} is near its limit of 50 million open holds"

      # These two apply to a cluster. With several clusters, sum by a label that tells them apart.
      - alert: TallyholdNoLeader
        expr: sum by (job) (tallyhold_cluster_leader) != 1
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "The cluster has {{ $value }} leaders; `tallyhold cluster` shows each node"

      - alert: TallyholdNodeUnreachable
        expr: tallyhold_cluster_reachable == 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "The leader cannot reach node {{ $labels.node }}"
