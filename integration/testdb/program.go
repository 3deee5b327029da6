package testdb

import (
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

var (
	kinds           = []string{"mysql", "mariadb"}
	programVariable = map[string]string{"mysql": "TICKQ_TEST_MYSQLD", "mariadb": "TICKQ_TEST_MARIADBD"}
)

func kindOf(version string) string {
	if strings.Contains(version, "MariaDB") {
		return "mariadb"
	}
	return "mysql"
}

// program is an installed server.
type program struct{ path, kind, version string }

// findProgram asks each candidate what it is, since MariaDB installs a mysqld too.
func findProgram(kind string) (program, bool) {
	candidates := []string{"mysqld", "mariadbd", "/usr/sbin/mysqld", "/usr/sbin/mariadbd"}
	if path := os.Getenv(programVariable[kind]); path != "" {
		candidates = []string{path}
	}
	for _, name := range candidates {
		cmd := exec.Command(name, "--no-defaults", "--version")
		if version, err := cmd.Output(); err == nil && kindOf(string(version)) == kind {
			return program{cmd.Path, kind, string(version)}, true
		}
	}
	return program{}, false
}

func (p program) flags(data string) []string {
	flags := []string{"--no-defaults", "--datadir=" + data, "--innodb-log-file-size=16M"}
	if p.kind == "mysql" {
		flags[2] = "--loose-innodb-redo-log-capacity=16M"
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--user=root")
	}
	return flags
}

var initializing sync.Mutex

// template returns a new server's data directory, to be copied. Making one takes
// seconds, so it is kept for other packages and later runs.
func (p program) template() (string, error) {
	initializing.Lock()
	defer initializing.Unlock()
	path := filepath.Join(os.TempDir(), fmt.Sprintf("tickq-template-%d-%x", os.Geteuid(), crc32.ChecksumIEEE([]byte(p.version))))
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	scratch, err := os.MkdirTemp("", "tickq-server-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(scratch) }()

	data := filepath.Join(scratch, "data")
	flags := append(p.flags(data), "--tmpdir="+scratch)
	cmd := exec.Command(p.path, append(flags, "--initialize-insecure")...)
	if p.kind == "mariadb" {
		installer := filepath.Join(filepath.Dir(p.path), "..", "bin", "mariadb-install-db")
		cmd = exec.Command(installer, append(flags, "--auth-root-authentication-method=normal", "--skip-test-db")...)
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	_ = os.Remove(filepath.Join(data, "auto.cnf"))                    // Replicas need a UUID each.
	if err := os.Rename(data, path); err != nil && !os.IsExist(err) { // Another process may have been quicker.
		return "", err
	}
	return path, nil
}
