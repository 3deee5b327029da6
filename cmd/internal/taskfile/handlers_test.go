//go:build unix

package taskfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tickq/tickq/integration/testdb"
	"github.com/tickq/tickq/producer"
	"github.com/tickq/tickq/store"
	"github.com/tickq/tickq/worker"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyTheTaskThatAsksGetsAVariable(t *testing.T) {
	for _, name := range []string{"MINE", "THEIRS", "ALERTS", "PLAIN"} {
		t.Setenv(name, "yes")
	}
	f := mustParse(t, `
on_alert: {http: "http://127.0.0.1/${ALERTS}"}
tasks:
  a: {run: 'echo "$A,$THEIRS,$ALERTS,$PLAIN"', env: {A: "${MINE}"}}
  b: {run: 'echo "$MINE"', env: {B: "${THEIRS}"}}`)
	wantSame(t, []string{try(t, f, "a", 1).Output, try(t, f, "b", 1).Output}, []string{"yes,,,yes\n", "\n"})
}

func TestPrepareNeedsOnlyTheVariablesOfItsQueues(t *testing.T) {
	f := mustParse(t, task("run: x")+"  b:\n    queue: other\n    http:\n      method: GET\n      url: ${NEVER_SET}")
	_, err := f.Prepare([]string{"default"})
	must(t, err)
	_, err = f.Prepare(nil)
	if want := `tickq.yaml:8: task "b": http.url: uses ${NEVER_SET}`; !errors.Is(err, store.ErrInvalid) || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestAnAlertReachesItsAction(t *testing.T) {
	const alert = `{"subject":"x failed: ${HOME} $(id)","text":"see why\n"}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	defer server.Close()
	for action, want := range map[string]string{
		"http: " + server.URL:                   alert,
		`run: echo "$TICKQ_ALERT_SUBJECT"; cat`: "x failed: ${HOME} $(id)\nsee why\n",
	} {
		handler, err := mustParse(t, "tasks: {}\non_alert:\n  "+action).AlertHandler()
		must(t, err)
		got := worker.Try(t.Context(), handler, worker.Trial{Task: store.Task{Name: "on_alert", Args: []byte(alert)}})
		must(t, got.Err)
		wantSame(t, got.Output, want)
	}
	if handler, err := mustParse(t, "tasks: {}").AlertHandler(); handler != nil || err != nil {
		t.Errorf("a file without on_alert has a handler, or %v", err)
	}
}

func TestInstallReplacesThePreviousFilesHandlers(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		_, err := db.SQL.ExecContext(t.Context(), "CREATE TABLE seen (n INT)")
		must(t, err)
		st, err := store.Open(t.Context(), db.URL)
		must(t, err)
		defer st.Close()

		marker := filepath.Join(t.TempDir(), "ran")
		const every = "defaults: {schedule: '@every 1s'}\n"
		before := mustParse(t, every+fmt.Sprintf("tasks: {gone: {run: [touch, %q]}, kept: {run: [touch, %[1]q]}}", marker))
		after := mustParse(t, every+"tasks: {kept: {sql: INSERT INTO seen VALUES (1)}}")
		w := worker.New(st, worker.Config{})
		var installed *Handlers
		for _, f := range []*File{before, after} {
			next, err := f.Prepare(nil)
			must(t, err)
			next.Install(w, installed)
			installed = next
		}

		p, err := producer.New(st, producer.Config{Tasks: before.StoreTasks()})
		must(t, err)
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		for _, run := range []func(context.Context) error{p.Run, w.Run} {
			running.Go(func() {
				if err := run(ctx); err != nil {
					t.Error(err)
				}
			})
		}
		testdb.Eventually(t, "two ticks of the new handler", func() bool {
			var n int
			return db.SQL.QueryRowContext(ctx, "SELECT COUNT(*) FROM seen").Scan(&n) == nil && n >= 2
		})
		if _, err := os.Stat(marker); err == nil {
			t.Error("a handler of the previous file ran")
		}
	})
}
