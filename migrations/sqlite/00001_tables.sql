-- The same tables as in the mysql folder, which explains them.

-- +goose Up

CREATE TABLE IF NOT EXISTS tickq_breaking_versions (
  version INTEGER NOT NULL PRIMARY KEY
);

CREATE TABLE IF NOT EXISTS tickq_tasks (
  name             TEXT    NOT NULL PRIMARY KEY,
  revision         INTEGER NOT NULL DEFAULT 0,
  sighting         INTEGER NOT NULL DEFAULT 0,
  origin           TEXT    NOT NULL DEFAULT 'removed',
  handler          TEXT    NOT NULL DEFAULT '',
  queue            TEXT    NOT NULL DEFAULT 'default',
  follows          TEXT    NOT NULL DEFAULT '',
  settled          INTEGER NOT NULL DEFAULT TRUE,
  produced_through INTEGER NOT NULL DEFAULT 0,
  last_fire        INTEGER NOT NULL DEFAULT 0,
  next_fire        INTEGER NOT NULL DEFAULT 0,
  visit_at         INTEGER NOT NULL DEFAULT 0,
  pruned_through   INTEGER NOT NULL DEFAULT 0,
  prune_at         INTEGER NOT NULL DEFAULT 0,
  broken           TEXT    NOT NULL DEFAULT ''
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS tickq_by_visit ON tickq_tasks (visit_at);
CREATE INDEX IF NOT EXISTS tickq_by_prune ON tickq_tasks (prune_at);
CREATE INDEX IF NOT EXISTS tickq_by_broken ON tickq_tasks (broken);
CREATE INDEX IF NOT EXISTS tickq_by_follows ON tickq_tasks (follows);

CREATE TABLE IF NOT EXISTS tickq_revisions (
  id           INTEGER PRIMARY KEY AUTOINCREMENT,
  task         TEXT    NOT NULL,
  since        INTEGER NOT NULL,
  action       TEXT    NOT NULL,
  actor        TEXT    NOT NULL,
  definition   TEXT    NOT NULL,
  paused_until INTEGER NOT NULL,
  was_sharded  INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS tickq_revisions_by_task ON tickq_revisions (task, id);

CREATE TABLE IF NOT EXISTS tickq_ticks (
  id          INTEGER PRIMARY KEY AUTOINCREMENT,
  task        TEXT    NOT NULL,
  fire_time   INTEGER NOT NULL,
  shard       INTEGER NOT NULL,
  shards      INTEGER NOT NULL,
  gate_id     INTEGER NOT NULL,
  gated       INTEGER NOT NULL,
  prev_fire   INTEGER NOT NULL,
  next_fire   INTEGER NOT NULL,
  cause       TEXT    NOT NULL,
  state       TEXT    NOT NULL DEFAULT 'pending',
  flag        TEXT    NOT NULL DEFAULT '',
  attempt     INTEGER NOT NULL DEFAULT 0,
  failures    INTEGER NOT NULL DEFAULT 0,
  losses      INTEGER NOT NULL DEFAULT 0,
  refusals    INTEGER NOT NULL DEFAULT 0,
  retry_at    INTEGER NOT NULL DEFAULT 0,
  node        TEXT    NOT NULL DEFAULT '',
  started_at  INTEGER NOT NULL DEFAULT 0,
  finished_at INTEGER NOT NULL DEFAULT 0,
  reason      TEXT    NOT NULL DEFAULT '',
  args        BLOB    NULL
);
CREATE UNIQUE INDEX IF NOT EXISTS tickq_one_per_due_time ON tickq_ticks (task, fire_time, shard);
CREATE INDEX IF NOT EXISTS tickq_by_fire_time ON tickq_ticks (fire_time);
CREATE INDEX IF NOT EXISTS tickq_by_flag ON tickq_ticks (flag, task, fire_time);

CREATE TABLE IF NOT EXISTS tickq_gates (
  id          INTEGER PRIMARY KEY AUTOINCREMENT,
  task        TEXT    NOT NULL,
  shard       INTEGER NOT NULL,
  execute     INTEGER NOT NULL DEFAULT FALSE,
  version     INTEGER NOT NULL DEFAULT 0,
  execute_ip  TEXT    NOT NULL DEFAULT '',
  update_time TEXT    NULL,
  revision    INTEGER NOT NULL,
  node_name   TEXT    NOT NULL DEFAULT '',
  tick_id     INTEGER NOT NULL DEFAULT 0,
  line_start  INTEGER NOT NULL DEFAULT 1,
  line_end    INTEGER NOT NULL DEFAULT 0,
  has_extras  INTEGER NOT NULL DEFAULT FALSE,
  last_done   INTEGER NOT NULL DEFAULT 0,
  busy_until  INTEGER NOT NULL DEFAULT 0,
  lost_tick   INTEGER NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX IF NOT EXISTS tickq_one_per_shard ON tickq_gates (task, shard);

CREATE TABLE IF NOT EXISTS tickq_ready (
  queue     TEXT    NOT NULL,
  lane      INTEGER NOT NULL,
  run_at    INTEGER NOT NULL,
  tick_id   INTEGER NOT NULL,
  gate_id   INTEGER NOT NULL,
  handler   TEXT    NOT NULL,
  node_name TEXT    NOT NULL,
  PRIMARY KEY (queue, lane, run_at, tick_id)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS tickq_claims (
  id         INTEGER NOT NULL PRIMARY KEY,
  node_id    INTEGER NOT NULL,
  node       TEXT    NOT NULL,
  claimed_at INTEGER NOT NULL,
  holds      BLOB    NOT NULL
);
CREATE INDEX IF NOT EXISTS tickq_by_node ON tickq_claims (node_id);

CREATE TABLE IF NOT EXISTS tickq_attempts (
  tick_id     INTEGER NOT NULL,
  attempt     INTEGER NOT NULL,
  state       TEXT    NOT NULL,
  node        TEXT    NOT NULL,
  started_at  INTEGER NOT NULL,
  finished_at INTEGER NOT NULL,
  reason      TEXT    NOT NULL,
  output      BLOB    NULL,
  PRIMARY KEY (tick_id, attempt)
);

CREATE TABLE IF NOT EXISTS tickq_gaps (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  task       TEXT    NOT NULL,
  first_fire INTEGER NOT NULL,
  last_fire  INTEGER NOT NULL,
  fires      INTEGER NOT NULL,
  reason     TEXT    NOT NULL
);
CREATE INDEX IF NOT EXISTS tickq_gaps_by_task ON tickq_gaps (task, last_fire);

CREATE TABLE IF NOT EXISTS tickq_cues (
  id      INTEGER PRIMARY KEY AUTOINCREMENT,
  task    TEXT    NOT NULL,
  tick_id INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS tickq_nodes (
  id         INTEGER NOT NULL PRIMARY KEY,
  name       TEXT    NOT NULL,
  ip         TEXT    NOT NULL,
  pid        INTEGER NOT NULL,
  started_at INTEGER NOT NULL,
  beat_at    INTEGER NOT NULL,
  overdue_at INTEGER NOT NULL,
  roles      TEXT    NOT NULL
);

CREATE TABLE IF NOT EXISTS tickq_handlers (
  node_id INTEGER NOT NULL,
  handler TEXT    NOT NULL,
  PRIMARY KEY (node_id, handler)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS tickq_declarations (
  node_id  INTEGER NOT NULL,
  task     TEXT    NOT NULL,
  sighting INTEGER NOT NULL,
  PRIMARY KEY (node_id, task)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS tickq_events (
  id      INTEGER PRIMARY KEY AUTOINCREMENT,
  at      INTEGER NOT NULL,
  actor   TEXT    NOT NULL,
  action  TEXT    NOT NULL,
  task    TEXT    NOT NULL,
  tick_id INTEGER NOT NULL,
  detail  TEXT    NOT NULL
);
CREATE INDEX IF NOT EXISTS tickq_events_by_task ON tickq_events (task, id);
CREATE INDEX IF NOT EXISTS tickq_events_by_tick ON tickq_events (tick_id);

CREATE TABLE IF NOT EXISTS tickq_chores (
  name        TEXT    NOT NULL PRIMARY KEY,
  due_at      INTEGER NOT NULL DEFAULT 0,
  paced_until INTEGER NOT NULL DEFAULT 0,
  holder      INTEGER NOT NULL DEFAULT 0,
  failures    INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS tickq_incidents (
  id        INTEGER PRIMARY KEY AUTOINCREMENT,
  task      TEXT    NOT NULL,
  kind      TEXT    NOT NULL,
  times     INTEGER NOT NULL,
  at        INTEGER NOT NULL,
  tick_id   INTEGER NOT NULL,
  attempt   INTEGER NOT NULL,
  fire_time INTEGER NOT NULL,
  detail    TEXT    NOT NULL
);

CREATE TABLE IF NOT EXISTS tickq_alerts (
  channel     TEXT    NOT NULL,
  task        TEXT    NOT NULL,
  kind        TEXT    NOT NULL,
  times       INTEGER NOT NULL,
  at          INTEGER NOT NULL,
  tick_id     INTEGER NOT NULL,
  attempt     INTEGER NOT NULL,
  fire_time   INTEGER NOT NULL,
  detail      TEXT    NOT NULL,
  waiting     INTEGER NOT NULL DEFAULT TRUE,
  taken       INTEGER NOT NULL DEFAULT 0,
  told_at     INTEGER NOT NULL DEFAULT 0,
  quiet_until INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (channel, task, kind)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS tickq_by_waiting ON tickq_alerts (channel, waiting, quiet_until);

CREATE TABLE IF NOT EXISTS tickq_conditions (
  kind    TEXT    NOT NULL,
  subject TEXT    NOT NULL,
  since   INTEGER NOT NULL,
  raised  INTEGER NOT NULL,
  PRIMARY KEY (kind, subject)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS tickq_deadlines (
  task            TEXT    NOT NULL PRIMARY KEY,
  checked_through INTEGER NOT NULL,
  check_at        INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS tickq_by_check ON tickq_deadlines (check_at);
