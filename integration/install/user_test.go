//go:build install

package install

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tickq/tickq/integration/testdb"
)

const (
	module  = "github.com/tickq/tickq"
	version = "v0.99.0"
)

// user is someone with an empty directory and a git URL of tickq.
type user struct {
	*testing.T
	dir string
	// repository has the working tree's files in one commit, tagged as version.
	repository string
	env        []string
}

func newUser(t *testing.T) *user {
	u := &user{T: t, dir: t.TempDir(), repository: t.TempDir()}
	const checkout = "../.."
	names := u.runIn(checkout, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	for name := range strings.SplitSeq(strings.TrimSuffix(names, "\x00"), "\x00") {
		text, err := os.ReadFile(filepath.Join(checkout, name))
		if !errors.Is(err, fs.ErrNotExist) { // Deleted, and not yet committed.
			u.check(err)
			u.write(filepath.Join(u.repository, name), string(text))
		}
	}
	u.env = []string{"GIT_CONFIG_GLOBAL=" + filepath.Join(t.TempDir(), "gitconfig")}
	u.runIn(u.repository, "sh", "-ec", `
		git init -q -b main
		git remote add origin https://`+module+`
		git add .
		git -c user.name=test -c user.email=test@example.com commit -q -m Release
		git tag `+version)
	return u
}

// useGitURL does what docs/install.md says for a git URL. The module cache is a new one,
// which keeps the made-up version out of the real one, and is filled from the real one.
func (u *user) useGitURL() {
	u.run("git", "config", "--global", "url.file://"+u.repository+".insteadOf", "https://"+module)
	u.runIn(u.repository, "go", "mod", "download")
	// Built as a release is, the dependencies are compiled once for all tests.
	u.env = append(u.env, "CGO_ENABLED=0", "GOFLAGS=-trimpath -modcacherw")
	u.env = append(u.env, "GOPRIVATE="+module, "GOSUMDB=off", "GOMODCACHE="+u.TempDir(),
		"GOPROXY=file://"+u.run("go", "env", "GOMODCACHE")+"/cache/download,"+u.run("go", "env", "GOPROXY"))
}

func (u *user) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) read(path string) string {
	u.Helper()
	text, err := os.ReadFile(path)
	u.check(err)
	return string(text)
}

func (u *user) write(path, text string) {
	u.Helper()
	u.check(os.MkdirAll(filepath.Dir(path), 0o755))
	u.check(os.WriteFile(path, []byte(text), 0o644))
}

func (u *user) command(dir, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(u.Context(), name, args...)
	cmd.Dir, cmd.Stderr = dir, u.Output()
	cmd.Env = append(cmd.Environ(), u.env...)
	return cmd
}

func (u *user) run(name string, args ...string) string {
	u.Helper()
	return u.runIn(u.dir, name, args...)
}

func (u *user) runIn(dir, name string, args ...string) string {
	u.Helper()
	output, err := u.command(dir, name, args...).Output()
	if err != nil {
		u.Fatalf("%s %q: %v\n%s", name, args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// runCluster starts two nodes of a program that adds a row to the table runs every
// second. It stops them after a few, and checks that each second has one row.
func (u *user) runCluster(program string, args ...string) {
	u.Helper()
	db := testdb.MySQL(u)
	db.Exec(u, "CREATE TABLE runs (fire_time DATETIME NOT NULL)")
	u.env = append(u.env, "TICKQ_DB="+db.URL)
	nodes := []*exec.Cmd{u.command(u.dir, program, args...), u.command(u.dir, program, args...)}
	for _, node := range nodes {
		u.check(node.Start())
	}
	testdb.Eventually(u, "three runs on two nodes", func() bool {
		return db.Int(u, "SELECT COUNT(*) FROM runs") >= 3 && db.Int(u, "SELECT COUNT(*) FROM tickq_nodes") >= 2
	})
	for _, node := range nodes {
		u.check(node.Process.Signal(syscall.SIGTERM))
		u.check(node.Wait())
	}
	var rows, distinct, seconds int
	u.check(db.SQL.QueryRow(`SELECT COUNT(*), COUNT(DISTINCT fire_time), TIMESTAMPDIFF(SECOND, MIN(fire_time), MAX(fire_time)) + 1
		FROM runs`).Scan(&rows, &distinct, &seconds))
	if rows != seconds || distinct != seconds {
		u.Errorf("%d seconds had %d runs with %d fire times, want one each", seconds, rows, distinct)
	}
}
