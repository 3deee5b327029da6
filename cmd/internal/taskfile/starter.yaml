# Tasks for tickq. "tickq check" validates this file and "tickq run" runs it.

defaults: # Any task key. A task's own value wins.
  zone: UTC # An IANA name such as Asia/Shanghai. The machine's zone is never used.

# Be told when a tick fails, is lost or is late.
# on_alert:
#   http: ${ALERT_WEBHOOK} # The worker fills in ${VAR} from its environment.

tasks:
  hello:
    schedule: "@every 5s" # Keep the quotes. "tickq next EXPR" shows when an expression fires.
    run: echo "hello from the tick of $TICKQ_FIRE_TIME"

  # report:
  #   schedule: "30 2 * * MON-FRI"
  #   run: ./report --day "$TICKQ_PREV_DATE"
  #   timeout: 1h
  #   done_within: 2h # Alert if it is not done by 04:30, whatever the cause.

  # partner-sync:
  #   schedule: "@hourly"
  #   http:
  #     url: http://127.0.0.1:8080/jobs/sync
  #     headers:
  #       Authorization: Bearer ${SYNC_TOKEN}
  #   retries: 5
  #   idempotent: true # Safe to run again if its worker dies halfway.

  # income:
  #   schedule: "@daily"
  #   catch_up: all # After an outage, run every missed day, not only the latest.
  #   once_per: day # A trigger cannot credit a day a second time.
  #   sql: INSERT INTO income (user_id, day, amount) SELECT id, :prev_date, balance * rate FROM accounts
