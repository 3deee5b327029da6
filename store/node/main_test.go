package node_test

import (
	"os"
	"testing"

	"github.com/tickq/tickq/integration/testdb"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }
