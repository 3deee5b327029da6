//go:build unix

package main

import (
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tickq/tickq/integration/testdb"
)

type suite struct{ *testing.M }

func (s suite) Run() int { return testdb.Main(s.M) }

func TestMain(m *testing.M) { testscript.Main(suite{m}, map[string]func(){"tickq": main}) }

// TestScripts runs the scripts that need no database server.
func TestScripts(t *testing.T) {
	t.Parallel()
	eachScript(t, "testdata", func(t *testing.T, file string) { runScript(t, file, "") })
}

func TestScriptsOnEveryDatabase(t *testing.T) {
	t.Parallel()
	eachScript(t, "testdata/database", func(t *testing.T, file string) {
		testdb.Each(t, func(t *testing.T, db *testdb.DB) { runScript(t, file, db.URL) })
	})
}

func eachScript(t *testing.T, dir string, test func(t *testing.T, file string)) {
	files, _ := filepath.Glob(dir + "/*.txtar")
	if len(files) == 0 {
		t.Fatalf("%s has no scripts", dir)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			t.Parallel()
			test(t, file)
		})
	}
}

func runScript(t *testing.T, file, address string, vars ...string) {
	testscript.Run(t, scriptParams(t, file, address, vars))
}

func scriptParams(t *testing.T, file, address string, vars []string) testscript.Params {
	s := &script{t: t, processes: map[string]*exec.Cmd{}}
	return testscript.Params{
		Files:               []string{file},
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(append(env.Vars, "TICKQ_DB="+address, "GORACE=atexit_sleep_ms=0"), vars...)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": s.exits, "until": s.until, "await": s.await, "get": s.get, "capture": s.capture,
			"start": s.start, "signal": s.signal, "ends": s.ends,
		},
	}
}

// script has the commands that tickq's scripts add to testscript's.
type script struct {
	t         *testing.T
	processes map[string]*exec.Cmd
}

// exits STATUS PROGRAM ARG... runs a program that must end with this status.
func (s *script) exits(ts *testscript.TestScript, _ bool, args []string) {
	checkStatus(ts, ts.Exec(args[1], args[2:]...), args[0])
}

func checkStatus(ts *testscript.TestScript, err error, want string) {
	status := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(status) != want {
		ts.Fatalf("exit status %d, want %s", status, want)
	}
}

// until PATTERN PROGRAM ARG... repeats a program until its output matches.
func (s *script) until(ts *testscript.TestScript, _ bool, args []string) {
	s.waitFor(ts, args[0], func() string {
		_ = ts.Exec(args[1], args[2:]...)
		return ts.ReadFile("stdout")
	})
}

// await PATTERN FILE waits until a file matches.
func (s *script) await(ts *testscript.TestScript, _ bool, args []string) {
	s.waitFor(ts, args[0], func() string {
		text, _ := os.ReadFile(ts.MkAbs(args[1]))
		return string(text)
	})
}

// get URL PATTERN [TOKEN] waits until the status code and body of a page match.
func (s *script) get(ts *testscript.TestScript, _ bool, args []string) {
	s.waitFor(ts, args[1], func() string {
		request, err := http.NewRequest(http.MethodGet, args[0], nil)
		ts.Check(err)
		if len(args) > 2 {
			request.Header.Set("Authorization", "Bearer "+args[2])
		}
		response, err := http.DefaultClient.Do(request)
		ts.Check(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		ts.Check(err)
		return strconv.Itoa(response.StatusCode) + " " + string(body)
	})
}

// fatalIn reports a failure through the script, which names the line and shows the log.
type fatalIn struct {
	testing.TB
	ts *testscript.TestScript
}

func (f fatalIn) Fatalf(format string, args ...any) { f.ts.Fatalf(format, args...) }

func (s *script) waitFor(ts *testscript.TestScript, pattern string, read func() string) {
	want := regexp.MustCompile("(?m)" + pattern)
	testdb.Eventually(fatalIn{s.t, ts}, pattern, func() bool { return want.MatchString(read()) })
}

// capture VARIABLE PATTERN [FILE] sets a variable to the pattern's group in a file, or in the last output.
func (s *script) capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile(append(args, "stdout")[2]))
	if match == nil {
		ts.Fatalf("no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// start NAME ARG... starts tickq, with all that it prints going to NAME.log.
func (s *script) start(ts *testscript.TestScript, _ bool, args []string) {
	path := ts.MkAbs(args[0] + ".log")
	log, err := os.Create(path)
	ts.Check(err)
	defer log.Close()
	cmd := exec.Command("tickq", args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = ts.MkAbs("."), log, log
	for _, name := range []string{"PATH", "TICKQ_DB", "TICKQ_DB_PASSWORD_FILE", "TICKQ_TOKEN", "TICKQ_READ_TOKEN", "GOCOVERDIR", "GORACE"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	ts.Check(cmd.Start())
	s.processes[args[0]] = cmd
	ts.Defer(func() {
		if cmd.ProcessState == nil {
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
		}
		text, _ := os.ReadFile(path)
		ts.Logf("[%s.log]\n%.20000s", args[0], text)
	})
}

// signal NAME SIGNAL signals a started process.
func (s *script) signal(ts *testscript.TestScript, _ bool, args []string) {
	signals := map[string]os.Signal{"TERM": syscall.SIGTERM, "INT": syscall.SIGINT, "HUP": syscall.SIGHUP, "KILL": syscall.SIGKILL}
	ts.Check(s.processes[args[0]].Process.Signal(signals[args[1]]))
}

// ends NAME STATUS waits for a started process, which must end with this status; -1 is a signal.
func (s *script) ends(ts *testscript.TestScript, _ bool, args []string) {
	checkStatus(ts, s.processes[args[0]].Wait(), args[1])
}
