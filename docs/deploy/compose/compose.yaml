# MySQL, two producers and any number of workers. See docs/install.md.
name: tickq

x-node: &node
  build: ../../..
  environment:
    TICKQ_DB: mysql://tickq@mysql:3306/tickq
    TICKQ_DB_PASSWORD_FILE: /run/secrets/db_password
  secrets: [db_password]
  volumes:
    # A directory, because a mounted file does not follow an editor that replaces it.
    - ./tasks:/etc/tickq:ro
  # tickq waits for MySQL by itself. This makes it stop first, while it can store outcomes.
  depends_on: [mysql]
  restart: unless-stopped

services:
  mysql:
    image: mysql:8.4
    environment:
      MYSQL_DATABASE: tickq
      MYSQL_USER: tickq
      MYSQL_PASSWORD_FILE: /run/secrets/db_password
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
    secrets: [db_password]
    volumes:
      - mysql:/var/lib/mysql
    restart: unless-stopped

  producer:
    <<: *node
    command: producer -f /etc/tickq/tickq.yaml
    deploy:
      replicas: 2

  worker:
    <<: *node
    command: worker -f /etc/tickq/tickq.yaml --stop-timeout 5m
    # Longer than --stop-timeout, so that interrupted ticks end and are recorded.
    stop_grace_period: 5m30s
    deploy:
      replicas: 2

secrets:
  db_password:
    environment: DB_PASSWORD

volumes:
  mysql:
