-- Every statement here can be repeated, because MySQL commits each on its own
-- and a crash may fall between any two.
--
-- Instants are BIGINT microseconds since the Unix epoch, so that no session
-- zone, driver option or rounding rule can turn one fire time into two keys.
-- Names are binary, so that case and trailing blanks count.

-- +goose NO TRANSACTION
-- +goose Up

-- A migration that older nodes cannot live with inserts its own version here.
CREATE TABLE IF NOT EXISTS tickq_breaking_versions (
  version BIGINT NOT NULL PRIMARY KEY
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS tickq_tasks (
  name             VARBINARY(128)  NOT NULL PRIMARY KEY,
  revision         BIGINT          NOT NULL DEFAULT 0,
  sighting         BIGINT          NOT NULL DEFAULT 0,
  origin           VARBINARY(8)    NOT NULL DEFAULT 'removed',
  handler          VARBINARY(128)  NOT NULL DEFAULT '',
  queue            VARBINARY(128)  NOT NULL DEFAULT 'default',
  follows          VARBINARY(128)  NOT NULL DEFAULT '',
  settled          BOOLEAN         NOT NULL DEFAULT TRUE,
  produced_through BIGINT          NOT NULL DEFAULT 0,
  last_fire        BIGINT          NOT NULL DEFAULT 0,
  next_fire        BIGINT          NOT NULL DEFAULT 0,
  visit_at         BIGINT          NOT NULL DEFAULT 0,
  pruned_through   BIGINT          NOT NULL DEFAULT 0,
  prune_at         BIGINT          NOT NULL DEFAULT 0,
  broken           VARBINARY(1024) NOT NULL DEFAULT '',
  KEY by_visit (visit_at),
  KEY by_prune (prune_at),
  KEY by_broken (broken(1)),
  KEY by_follows (follows)
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS tickq_revisions (
  id           BIGINT         NOT NULL AUTO_INCREMENT PRIMARY KEY,
  task         VARBINARY(128) NOT NULL,
  since        BIGINT         NOT NULL,
  action       VARBINARY(8)   NOT NULL,
  actor        VARBINARY(255) NOT NULL,
  definition   MEDIUMBLOB     NOT NULL,
  paused_until BIGINT         NOT NULL,
  was_sharded  BOOLEAN        NOT NULL,
  KEY revisions_by_task (task, id)
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS tickq_ticks (
  id          BIGINT          NOT NULL AUTO_INCREMENT PRIMARY KEY,
  task        VARBINARY(128)  NOT NULL,
  fire_time   BIGINT          NOT NULL,
  shard       SMALLINT        NOT NULL,
  shards      SMALLINT        NOT NULL,
  gate_id     BIGINT          NOT NULL,
  gated       BOOLEAN         NOT NULL,
  prev_fire   BIGINT          NOT NULL,
  next_fire   BIGINT          NOT NULL,
  cause       VARBINARY(8)    NOT NULL,
  state       VARBINARY(9)    NOT NULL DEFAULT 'pending',
  flag        VARBINARY(9)    NOT NULL DEFAULT '',
  attempt     INT             NOT NULL DEFAULT 0,
  failures    INT             NOT NULL DEFAULT 0,
  losses      TINYINT         NOT NULL DEFAULT 0,
  refusals    TINYINT         NOT NULL DEFAULT 0,
  retry_at    BIGINT          NOT NULL DEFAULT 0,
  node        VARBINARY(128)  NOT NULL DEFAULT '',
  started_at  BIGINT          NOT NULL DEFAULT 0,
  finished_at BIGINT          NOT NULL DEFAULT 0,
  reason      VARBINARY(1024) NOT NULL DEFAULT '',
  args        BLOB            NULL,
  UNIQUE KEY one_per_due_time (task, fire_time, shard),
  KEY by_fire_time (fire_time),
  KEY by_flag (flag, task, fire_time)
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS tickq_gates (
  id          BIGINT         NOT NULL AUTO_INCREMENT PRIMARY KEY,
  task        VARBINARY(128) NOT NULL,
  shard       SMALLINT       NOT NULL,
  `execute`   BOOLEAN        NOT NULL DEFAULT FALSE,
  version     BIGINT         NOT NULL DEFAULT 0,
  execute_ip  VARCHAR(45)    CHARACTER SET ascii NOT NULL DEFAULT '',
  update_time DATETIME(6)    NULL,
  revision    BIGINT         NOT NULL,
  node_name   VARBINARY(128) NOT NULL DEFAULT '',
  tick_id     BIGINT         NOT NULL DEFAULT 0,
  line_start  BIGINT         NOT NULL DEFAULT 1,
  line_end    BIGINT         NOT NULL DEFAULT 0,
  has_extras  BOOLEAN        NOT NULL DEFAULT FALSE,
  last_done   BIGINT         NOT NULL DEFAULT 0,
  busy_until  BIGINT         NOT NULL DEFAULT 0,
  lost_tick   BIGINT         NOT NULL DEFAULT 0,
  UNIQUE KEY one_per_shard (task, shard)
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS tickq_ready (
  queue     VARBINARY(128) NOT NULL,
  lane      TINYINT        NOT NULL,
  run_at    BIGINT         NOT NULL,
  tick_id   BIGINT         NOT NULL,
  gate_id   BIGINT         NOT NULL,
  handler   VARBINARY(128) NOT NULL,
  node_name VARBINARY(128) NOT NULL,
  PRIMARY KEY (queue, lane, run_at, tick_id)
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS tickq_claims (
  id         BIGINT         NOT NULL PRIMARY KEY,
  node_id    BIGINT         NOT NULL,
  node       VARBINARY(128) NOT NULL,
  claimed_at BIGINT         NOT NULL,
  holds      MEDIUMBLOB     NOT NULL,
  KEY by_node (node_id)
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS tickq_attempts (
  tick_id     BIGINT          NOT NULL,
  attempt     INT             NOT NULL,
  state       VARBINARY(9)    NOT NULL,
  node        VARBINARY(128)  NOT NULL,
  started_at  BIGINT          NOT NULL,
  finished_at BIGINT          NOT NULL,
  reason      VARBINARY(1024) NOT NULL,
  output      MEDIUMBLOB      NULL,
  PRIMARY KEY (tick_id, attempt)
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS tickq_gaps (
  id         BIGINT         NOT NULL AUTO_INCREMENT PRIMARY KEY,
  task       VARBINARY(128) NOT NULL,
  first_fire BIGINT         NOT NULL,
  last_fire  BIGINT         NOT NULL,
  fires      BIGINT         NOT NULL,
  reason     VARBINARY(16)  NOT NULL,
  KEY gaps_by_task (task, last_fire)
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS tickq_cues (
  id      BIGINT         NOT NULL AUTO_INCREMENT PRIMARY KEY,
  task    VARBINARY(128) NOT NULL,
  tick_id BIGINT         NOT NULL
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS tickq_nodes (
  id         BIGINT         NOT NULL PRIMARY KEY,
  name       VARBINARY(128) NOT NULL,
  ip         VARBINARY(45)  NOT NULL,
  pid        BIGINT         NOT NULL,
  started_at BIGINT         NOT NULL,
  beat_at    BIGINT         NOT NULL,
  overdue_at BIGINT         NOT NULL,
  roles      BLOB           NOT NULL
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS tickq_handlers (
  node_id BIGINT         NOT NULL,
  handler VARBINARY(128) NOT NULL,
  PRIMARY KEY (node_id, handler)
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS tickq_declarations (
  node_id  BIGINT         NOT NULL,
  task     VARBINARY(128) NOT NULL,
  sighting BIGINT         NOT NULL,
  PRIMARY KEY (node_id, task)
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS tickq_events (
  id      BIGINT          NOT NULL AUTO_INCREMENT PRIMARY KEY,
  at      BIGINT          NOT NULL,
  actor   VARBINARY(255)  NOT NULL,
  action  VARBINARY(16)   NOT NULL,
  task    VARBINARY(128)  NOT NULL,
  tick_id BIGINT          NOT NULL,
  detail  VARBINARY(1024) NOT NULL,
  KEY events_by_task (task, id),
  KEY events_by_tick (tick_id)
) ENGINE=InnoDB;

-- Whose turn it is to do what the cluster does once.
CREATE TABLE IF NOT EXISTS tickq_chores (
  name        VARBINARY(16) NOT NULL PRIMARY KEY,
  due_at      BIGINT        NOT NULL DEFAULT 0,
  paced_until BIGINT        NOT NULL DEFAULT 0,
  holder      BIGINT        NOT NULL DEFAULT 0,
  failures    INT           NOT NULL DEFAULT 0
) ENGINE=InnoDB;

-- Appended to by the transaction in which something goes wrong, and soon folded into tickq_alerts.
CREATE TABLE IF NOT EXISTS tickq_incidents (
  id        BIGINT          NOT NULL AUTO_INCREMENT PRIMARY KEY,
  task      VARBINARY(128)  NOT NULL,
  kind      VARBINARY(16)   NOT NULL,
  times     BIGINT          NOT NULL,
  at        BIGINT          NOT NULL,
  tick_id   BIGINT          NOT NULL,
  attempt   INT             NOT NULL,
  fire_time BIGINT          NOT NULL,
  detail    VARBINARY(1024) NOT NULL
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS tickq_alerts (
  channel     VARBINARY(16)   NOT NULL,
  task        VARBINARY(128)  NOT NULL,
  kind        VARBINARY(16)   NOT NULL,
  times       BIGINT          NOT NULL,
  at          BIGINT          NOT NULL,
  tick_id     BIGINT          NOT NULL,
  attempt     INT             NOT NULL,
  fire_time   BIGINT          NOT NULL,
  detail      VARBINARY(1024) NOT NULL,
  waiting     BOOLEAN         NOT NULL DEFAULT TRUE,
  taken       BIGINT          NOT NULL DEFAULT 0,
  told_at     BIGINT          NOT NULL DEFAULT 0,
  quiet_until BIGINT          NOT NULL DEFAULT 0,
  PRIMARY KEY (channel, task, kind),
  KEY by_waiting (channel, waiting, quiet_until)
) ENGINE=InnoDB;

-- What is wrong now, so that it is told once.
CREATE TABLE IF NOT EXISTS tickq_conditions (
  kind    VARBINARY(16)  NOT NULL,
  subject VARBINARY(128) NOT NULL,
  since   BIGINT         NOT NULL,
  raised  BOOLEAN        NOT NULL,
  PRIMARY KEY (kind, subject)
) ENGINE=InnoDB;

-- One row for each task that has done_within.
CREATE TABLE IF NOT EXISTS tickq_deadlines (
  task            VARBINARY(128) NOT NULL PRIMARY KEY,
  checked_through BIGINT         NOT NULL,
  check_at        BIGINT         NOT NULL,
  KEY by_check (check_at)
) ENGINE=InnoDB;
