//go:build unix

package integration

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/tickq/tickq/integration/testdb"
)

// binDir holds the binary for as long as the tests run.
var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "tickq-bin-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := testdb.Main(m)
	_ = os.RemoveAll(binDir)
	os.Exit(status)
}

// buildTickq builds the binary once, with the race detector if the tests have it.
var buildTickq = sync.OnceValues(func() (string, error) {
	// The go command caches a test's result until a file that the test looked at changes.
	for _, dir := range []string{"../cmd", "../worker"} {
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			_, err := os.Stat(path)
			return err
		})
	}
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	path := filepath.Join(binDir, "tickq")
	output, err := exec.Command("go", "build", fmt.Sprint("-race=", race), "-buildvcs=false", "-o", path, "../cmd/tickq").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build tickq: %w\n%s", err, output)
	}
	return path, nil
})
