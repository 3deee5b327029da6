//go:build unix

package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tickq/tickq/integration/testdb"
	"github.com/tickq/tickq/store"
)

func TestNoSecretReachesATableALogOrAChildThatDidNotAskForIt(t *testing.T) {
	t.Parallel()
	const (
		password = "secret-of-the-database"
		header   = "secret-in-a-header"
		inPath   = "secret-in-a-path"
		literal  = "secret-in-a-query"
		asked    = "secret-of-one-command"
	)
	db := testdb.Private(t, "mysql").DB(t) // The test needs a user of its own.
	db.Exec(t, `CREATE USER app IDENTIFIED BY '`+password+`'`)
	db.Exec(t, `GRANT ALL ON `+db.Name+`.* TO app`)
	r := newRig(t, db)
	r.env = append(r.env, "TICKQ_DB="+strings.Replace(db.URL, "root@", "app:"+password+"@", 1), "HEADER="+header, "HOOK="+inPath, "ASKED="+asked)

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Tickq-Task") == "hangs-up" {
			panic(http.ErrAbortHandler)
		}
		http.Error(w, fmt.Sprintf("no such page %s for %s", request.URL, request.Header.Get("Authorization")), http.StatusNotFound)
	}))
	defer server.Close()
	call := `{http: {url: "` + server.URL + `/${HOOK}?key=` + literal + `", headers: {Authorization: "Bearer ${HEADER}"}}}`
	r.tasks("echoes: "+call, "hangs-up: "+call,
		`asks: {env: {TOKEN: "${ASKED}"}, run: 'env | tee asks.env; echo "bad token $TOKEN" >&2; exit 1'}`,
		`snoops: {run: env | tee snoops.env}`)
	a := r.start("run", "a", "--log-level", "debug")
	for task, state := range map[string]store.State{"echoes": store.Failed, "hangs-up": store.Lost, "asks": store.Failed, "snoops": store.Done} {
		r.tickq("trigger", task)
		r.awaitState(task, state)
	}
	places := map[string]string{"the tables": r.dump(), "check": r.tickq("check")}
	r.stop(a)
	places["the log"] = a.Log()
	for _, name := range []string{"asks.env", "snoops.env"} {
		text, err := os.ReadFile(filepath.Join(r.dir, name))
		r.must(err)
		places[name] = string(text)
	}

	for place, text := range places {
		for _, secret := range []string{password, header, inPath, literal, asked} {
			if has, should := strings.Contains(text, secret), place == "asks.env" && secret == asked; has != should {
				t.Errorf("%s in %s: %v, want %v", secret, place, has, should)
			}
		}
	}
	for _, text := range []string{"no such page", "bad token"} {
		if !strings.Contains(places["the tables"], text) {
			t.Errorf("the tables lack the output %q, so the search for secrets proves nothing", text)
		}
	}
}

// dump returns every value in every table.
func (r *rig) dump() string {
	var dump strings.Builder
	for _, table := range r.values("SHOW TABLES") {
		dump.WriteString(strings.Join(r.values("SELECT * FROM "+table), "\n"))
	}
	return dump.String()
}
