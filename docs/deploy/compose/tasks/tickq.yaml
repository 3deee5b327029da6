tasks:
  hello:
    schedule: "@every 5s"
    run: echo "the tick of $TICKQ_FIRE_TIME ran on $(hostname)"
