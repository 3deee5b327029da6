//go:build install

package install

import (
	"debug/buildinfo"
	"debug/elf"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tickq/tickq/integration/testdb"
)

// The tests take turns, so that the later ones find the first one's work in the build cache.
func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

// tryBinary uses an installed tickq on SQLite, which must work without cgo, and on MySQL.
func (u *user) tryBinary(tickq string) {
	u.Helper()
	if got := u.run(tickq, "version"); !strings.HasPrefix(got, "tickq "+version+" ") {
		u.Errorf("version is %q, want %s", got, version)
	}
	u.run(tickq, "migrate", "--db", "sqlite:tickq.db")
	u.write(filepath.Join(u.dir, "tickq.yaml"), `
tasks:
  note:
    schedule: "@every 1s"
    catch_up: all
    sql: INSERT INTO runs VALUES (:fire_time)
`)
	u.runCluster(tickq, "run")
}

func TestGoInstallFromAGitURL(t *testing.T) {
	u := newUser(t)
	u.useGitURL()
	u.env = append(u.env, "GOBIN="+u.dir)
	u.run("go", "install", module+"/cmd/tickq@main")
	u.tryBinary("./tickq")
}

func TestANewModuleImportsTheLibrary(t *testing.T) {
	u := newUser(t)
	u.useGitURL()
	u.write(filepath.Join(u.dir, "main.go"), u.read("testdata/app/main.go"))
	u.run("go", "mod", "init", "example.com/app")
	u.run("go", "get", module+"@main")
	u.run("go", "mod", "tidy")
	u.run("go", "build")
	u.runCluster("./app")

	linked := u.run("go", "list", "-deps", ".")
	if !strings.Contains(linked, "github.com/go-sql-driver/mysql") {
		t.Fatalf("the list of linked packages lacks the MySQL driver:\n%s", linked)
	}
	unwanted := regexp.MustCompile(`(?m)^(modernc\.org/|github\.com/(spf13|prometheus)/|html/template|` + module + `/(cmd/|store/sqlite)).*`)
	if found := unwanted.FindAllString(linked, -1); found != nil {
		t.Errorf("a program that uses the library on MySQL links %q", found)
	}
}

func TestReleaseForThisMachine(t *testing.T) {
	u := newUser(t)
	target := runtime.GOOS + "_" + runtime.GOARCH
	// GoReleaser has no flag to package only one of its targets.
	settings := filepath.Join(t.TempDir(), "goreleaser.yaml")
	u.write(settings, regexp.MustCompile(`targets: \[.*\b`+target+`\b.*\]`).
		ReplaceAllString(u.read(filepath.Join(u.repository, ".goreleaser.yaml")), "targets: ["+target+"]"))
	u.runIn(u.repository, "goreleaser", "check")
	u.runIn(u.repository, "goreleaser", "release", "--config", settings, "--skip", "publish")

	prefix := "tickq_" + strings.TrimPrefix(version, "v") + "_"
	u.run("tar", "-xzf", filepath.Join(u.repository, "dist", prefix+target+".tar.gz"), "--strip-components=1")
	u.wantFiles("LICENSE", "CHANGELOG.md", "completions/tickq.bash", "completions/tickq.ps1")
	u.tryBinary("./tickq")
	if runtime.GOOS != "linux" {
		return
	}
	u.wantStatic(filepath.Join(u.dir, "tickq"))

	u.run("dpkg-deb", "--extract", filepath.Join(u.repository, "dist", prefix+runtime.GOARCH+".deb"), ".")
	u.run("cmp", "tickq", "usr/bin/tickq")
	u.wantFiles("usr/lib/systemd/system/tickq.service", "usr/share/bash-completion/completions/tickq")
	info, err := os.Stat(filepath.Join(u.dir, "etc/default/tickq"))
	u.check(err)
	if info.Mode() != 0o600 {
		t.Errorf("the file for the database's password has mode %v, want it private", info.Mode())
	}
}

func (u *user) wantFiles(names ...string) {
	u.Helper()
	for _, name := range names {
		if u.read(filepath.Join(u.dir, name)) == "" {
			u.Errorf("%s is empty", name)
		}
	}
}

func (u *user) wantStatic(path string) {
	u.Helper()
	file, err := elf.Open(path)
	u.check(err)
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		u.Error("the binary needs a dynamic loader")
	}
	built, err := buildinfo.ReadFile(path)
	u.check(err)
	if !strings.Contains(built.String(), "CGO_ENABLED=0") {
		u.Errorf("the binary was built with cgo:\n%s", built)
	}
}
