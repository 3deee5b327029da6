package taskfile

import (
	"flag"
	"os"
	"testing"

	"github.com/tickq/tickq/integration/testdb"
)

// TestMain makes the properties repeatable. Pass -rapid.seed=0 for a random seed.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(testdb.Main(m))
}
