# Four everyday tasks of a small shop. They write only under docs/examples/shop/var.
# From the repository's root:
#
#   go run ./cmd/tickq run -f docs/examples/everyday.yaml
#
# and, so as not to wait for midnight, in another terminal:
#
#   go run ./cmd/tickq trigger hot-list --wait

defaults:
  zone: Asia/Shanghai
  dir: docs/examples/shop
  timeout: 5m
  idempotent: true # Each of them is safe to run twice.

tasks:
  hot-list:
    schedule: "0 0 * * *"
    run: sh hot-list.sh "$TICKQ_DATE"
    done_within: 30m

  partner-sync:
    schedule: "30 1 * * *"
    run: sh partner-sync.sh "$TICKQ_DATE"
    retries: 5
    backoff: 2s
    catch_up: all # Every day has its own prices, so none may be left out.
    done_within: 2h

  purge-logs:
    schedule: "0 3 * * *"
    every_node: true # Each machine has logs of its own.
    run: |
      mkdir -p var/logs
      find var/logs -type f -name '*.log' -mtime +30 -print -exec rm {} +

  warm-cache:
    schedule: "*/10 9-11 * * *" # From 09:00 until 12:00; the last tick is at 11:50.
    every_node: true
    start_within: 5m # A late warm-up helps nobody.
    run: sh warm-cache.sh
