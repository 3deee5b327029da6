// Command compare runs tickq's benchmark and its peers' in turn, several times, and
// prints medians, ranges and ratios as a Markdown table. Run it from the root of the
// repository, as root: it installs and starts MySQL and PostgreSQL through .ci/db.
//
//	go run ./integration/bench/compare [-runs 3] [-peers river,quartz] [-chart FILE.svg] [WORKLOAD...]
package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// row is one figure of one workload.
type row struct {
	label, workload, field string
	// flags are for tickq's run. Rows that differ only in them share the peers' runs.
	flags string
	// rate is set where more is better.
	rate bool
}

var rows = []row{
	{"drain, ticks/s", "drain", "per_second", "", true},
	{"drain with `overlap: allow`, ticks/s", "drain", "per_second", "--overlap allow", true},
	{"burst p50, ms", "burst", "p50_ms", "", false},
	{"burst p99, ms", "burst", "p99_ms", "", false},
	{"steady p50, ms", "steady", "p50_ms", "", false},
	{"steady p99, ms", "steady", "p99_ms", "", false},
	{"single p50, ms", "single", "p50_ms", "", false},
	{"single p99, ms", "single", "p99_ms", "", false},
	{"idle, statements/s", "idle", "statements_per_second", "", false},
	{"idle memory, MB", "idle", "rss_mb", "", false},
}

// contest is one program on one workload.
type contest struct{ who, workload, flags string }

func (r row) contest(who string) contest {
	if who == "tickq" {
		return contest{who, r.workload, r.flags}
	}
	return contest{who, r.workload, ""}
}

// results has the JSON line of each run.
type results map[contest][]map[string]any

func main() {
	runs := flag.Int("runs", 3, "how often to run each")
	peers := flag.String("peers", "river,quartz", "whom to compare with")
	chart := flag.String("chart", "", "draw the ratios to the first peer in this SVG `file`")
	flag.Parse()
	if flag.NArg() > 0 {
		rows = slices.DeleteFunc(rows, func(r row) bool { return !slices.Contains(flag.Args(), r.workload) })
	}
	if len(rows) == 0 || *runs < 1 {
		flag.Usage()
		os.Exit(2)
	}
	contestants := append([]string{"tickq"}, strings.Split(*peers, ",")...)
	measured, err := measure(contestants, *runs)
	if err == nil {
		fmt.Print(table(measured, contestants))
		if *chart != "" {
			err = os.WriteFile(*chart, []byte(drawChart(measured, contestants[1])), 0o644) //nolint:gosec // A picture for the docs.
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func measure(contestants []string, runs int) (results, error) {
	dir, err := os.MkdirTemp("", "tickq-compare")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	bench := filepath.Join(dir, "bench")
	if _, err := lastLine("go", "build", "-o", bench, "./integration/bench"); err != nil {
		return nil, err
	}
	server, err := lastLine(".ci/db", "start", "mysql-8.4")
	if err != nil {
		return nil, err
	}

	measured := results{}
	for run := range runs {
		for _, r := range rows {
			for _, who := range contestants {
				c := r.contest(who)
				if len(measured[c]) > run {
					continue
				}
				command := []string{"integration/bench/peers/" + who + "/run", c.workload}
				if who == "tickq" {
					command = slices.Concat([]string{bench, "--db", string(server)}, strings.Fields(c.flags), []string{c.workload})
				}
				figures, err := runOnce(command)
				if err != nil {
					return nil, err
				}
				measured[c] = append(measured[c], figures)
			}
		}
	}
	return measured, nil
}

func runOnce(command []string) (figures map[string]any, err error) {
	line, err := lastLine(command...)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(os.Stderr, "%s\n", line)
	if err := json.Unmarshal(line, &figures); err != nil {
		return nil, err
	}
	for _, fault := range []string{"missed", "duplicates"} {
		if n, _ := figures[fault].(float64); n > 0 && figures["peer"] == "tickq" {
			return nil, fmt.Errorf("%s: %v %s", command[0], n, fault)
		} else if n > 0 {
			fmt.Fprintf(os.Stderr, "compare: %s: %v %s\n", command[0], n, fault)
		}
	}
	return figures, nil
}

func lastLine(command ...string) ([]byte, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", command[0], err)
	}
	out = bytes.TrimSpace(out)
	return out[bytes.LastIndexByte(out, '\n')+1:], nil
}
