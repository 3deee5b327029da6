# From the repository's root:
#
#   go run ./cmd/tickq run -f docs/examples/tickq.yaml
#
# and in another terminal:
#
#   go run ./cmd/tickq ticks
#
# Set TICKQ_DB to a MySQL URL and start it several times: each tick still runs once.

tasks:
  hello:
    schedule: "@every 2s"
    run: echo "hello from the tick of $TICKQ_FIRE_TIME"

  # Three ticks for each fire time, spread over the workers.
  count:
    schedule: "*/5 * * * * *"
    shards: 3
    run: echo "counted part $TICKQ_SHARD of $TICKQ_SHARDS"

  report:
    after: count
    run: echo "all parts of $TICKQ_FIRE_TIME are counted"
