import java.nio.file.*;
import java.sql.*;
import java.time.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import org.quartz.*;
import org.quartz.impl.StdSchedulerFactory;

/** Measures Quartz's clustered JDBC job store on MySQL. See docs/performance.md; start it through ./run. */
public class QuartzBench {
  static final boolean TUNED = !"1".equals(System.getenv("PEER_DEFAULTS"));
  static final Map<String, Object> out = new TreeMap<>();
  static final Map<String, Double> late = new ConcurrentHashMap<>();
  static final AtomicInteger duplicates = new AtomicInteger();
  static volatile long lastFire = Long.MAX_VALUE;
  static volatile CountDownLatch pending;
  static Scheduler scheduler;
  static Statement sql;

  /** Notes how late it started, and nothing else. */
  public static class Task implements Job {
    @Override
    public void execute(JobExecutionContext context) {
      Instant now = Instant.now();
      long due = context.getScheduledFireTime().getTime();
      if (due > lastFire) return;
      double ms = Duration.between(Instant.ofEpochMilli(due), now).toNanos() / 1e6;
      if (late.putIfAbsent(context.getJobDetail().getKey() + "@" + due, ms) == null) pending.countDown();
      else duplicates.incrementAndGet();
    }
  }

  public static void main(String[] args) {
    try {
      String url = args[0], workload = args[1];
      int n = Integer.parseInt(args[2]);
      sql = DriverManager.getConnection(url + "&allowMultiQueries=true").createStatement();
      sql.execute(new String(Job.class.getResourceAsStream("impl/jdbcjobstore/tables_mysql_innodb.sql").readAllBytes()));
      scheduler = new StdSchedulerFactory(settings(url)).getScheduler();
      switch (workload) {
        case "drain" -> drain(n);
        case "burst" -> lateness(n, 1, 120);
        case "steady", "single" -> lateness(n, 20, 5);
        case "idle" -> idle(n);
        default -> throw new IllegalArgumentException("unknown workload " + workload);
      }
      out.putAll(Map.of("peer", "\"quartz\"", "workload", '"' + workload + '"', "n", n, "tuned", TUNED));
      System.out.println(out.entrySet().stream().map(e -> '"' + e.getKey() + "\":" + e.getValue())
          .collect(Collectors.joining(",", "{", "}")));
      System.exit(0);
    } catch (Exception e) {
      e.printStackTrace();
      System.exit(1); // the scheduler's threads would keep the process alive
    }
  }

  static Properties settings(String url) {
    Map<String, String> s = new HashMap<>(Map.of(
        "scheduler.instanceId", "bench",
        "threadPool.threadCount", "10",
        "jobStore.class", "org.quartz.impl.jdbcjobstore.JobStoreTX",
        "jobStore.isClustered", "true",
        "jobStore.dataSource", "db",
        "dataSource.db.driver", "org.mariadb.jdbc.Driver",
        "dataSource.db.URL", url,
        "dataSource.db.user", "root"));
    if (TUNED) {
      int threads = 100;
      s.putAll(Map.of(
          "threadPool.threadCount", "" + threads,
          "scheduler.batchTriggerAcquisitionMaxCount", "" + threads,
          "scheduler.idleWaitTime", "5000",
          "jobStore.acquireTriggersWithinLock", "true",
          "dataSource.db.provider", "hikaricp",
          "dataSource.db.maxConnections", "" + (threads + 3)));
    }
    Properties properties = new Properties();
    s.forEach((key, value) -> properties.put("org.quartz." + key, value));
    return properties;
  }

  /** Stores task 0 through the API and copies its rows in SQL, so that set-up stays short. */
  static void store(int n, long first, ScheduleBuilder<?> schedule) throws Exception {
    scheduler.scheduleJob(JobBuilder.newJob(Task.class).withIdentity("0").build(),
        TriggerBuilder.newTrigger().withIdentity("0").startAt(new java.util.Date(first)).withSchedule(schedule).build());
    sql.execute("SET cte_max_recursion_depth = " + n);
    for (String table : List.of("QRTZ_JOB_DETAILS", "QRTZ_TRIGGERS", "QRTZ_SIMPLE_TRIGGERS", "QRTZ_CRON_TRIGGERS")) {
      String columns = value("SELECT GROUP_CONCAT(IF(column_name IN ('JOB_NAME', 'TRIGGER_NAME'), 'i', column_name)"
          + " ORDER BY ordinal_position) FROM information_schema.columns"
          + " WHERE table_schema = DATABASE() AND table_name = '" + table + "'");
      sql.execute("INSERT INTO %s WITH RECURSIVE ids(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM ids WHERE i + 1 < %d)"
          .formatted(table, n) + " SELECT %s FROM %s, ids WHERE i > 0".formatted(columns, table));
      sql.execute("ANALYZE TABLE " + table);
    }
  }

  static CronScheduleBuilder hourlyFrom(long first) {
    return CronScheduleBuilder.cronSchedule("%d %d * * * ?".formatted(first / 1000 % 60, first / 60_000 % 60))
        .inTimeZone(TimeZone.getTimeZone("UTC"));
  }

  static long wholeSecondIn(int seconds) {
    return (System.currentTimeMillis() / 1000 + seconds) * 1000;
  }

  static void drain(int n) throws Exception {
    pending = new CountDownLatch(n);
    // This instruction keeps a long drain off the misfire path.
    store(n, System.currentTimeMillis(), SimpleScheduleBuilder.simpleSchedule().withMisfireHandlingInstructionIgnoreMisfires());
    long start = System.nanoTime();
    scheduler.start();
    pending.await();
    while (!value("SELECT COUNT(*) FROM QRTZ_TRIGGERS").equals("0")) Thread.sleep(10);
    double seconds = (System.nanoTime() - start) / 1e9;
    out.putAll(Map.of("per_second", Math.round(n / seconds), "seconds", round(seconds)));
  }

  /** Lets n tasks fire hourly (once) or every second, and allows grace after the last fire time. */
  static void lateness(int n, int fires, int graceSeconds) throws Exception {
    long first = wholeSecondIn(4 + n / 2500);
    lastFire = first + (fires - 1) * 1000L;
    pending = new CountDownLatch(n * fires);
    CronScheduleBuilder cron = fires == 1 ? hourlyFrom(first) : CronScheduleBuilder.cronSchedule("* * * * * ?");
    store(n, first, cron.withMisfireHandlingInstructionIgnoreMisfires());
    scheduler.start();
    if (System.currentTimeMillis() > first - 500) throw new IllegalStateException("set-up ran into the first fire time");
    pending.await(lastFire + graceSeconds * 1000L - System.currentTimeMillis(), TimeUnit.MILLISECONDS);
    Thread.sleep(500); // room for a duplicate to show

    List<Double> ms = new ArrayList<>(late.values());
    Collections.sort(ms);
    out.putAll(Map.of("missed", n * fires - ms.size(), "duplicates", duplicates.get()));
    if (ms.isEmpty()) return;
    Map.of("p50_ms", 0.5, "p99_ms", 0.99, "max_ms", 1.0)
        .forEach((name, q) -> out.put(name, round(ms.get((int) Math.ceil(q * ms.size()) - 1))));
  }

  static void idle(int n) throws Exception {
    String questions = "SELECT variable_value FROM performance_schema.global_status WHERE variable_name = 'Questions'";
    long first = wholeSecondIn(3600);
    store(n, first, hourlyFrom(first));
    scheduler.start();
    Thread.sleep(3000);
    long before = Long.parseLong(value(questions));
    Thread.sleep(15_000);
    out.put("statements_per_second", round((Long.parseLong(value(questions)) - before - 1) / 15.0));
    String kb = Files.readString(Path.of("/proc/self/status")).split("VmRSS:\\s*")[1].split(" ")[0];
    out.put("rss_mb", round(Long.parseLong(kb) / 1024.0));
  }

  static String value(String query) throws SQLException {
    try (ResultSet row = sql.executeQuery(query)) {
      row.next();
      return row.getString(1);
    }
  }

  static double round(double x) {
    return Math.round(x * 100) / 100.0;
  }
}
