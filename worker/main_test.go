package worker_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/tickq/tickq/integration/testdb"
)

type withServers struct{ *testing.M }

func (m withServers) Run() int { return testdb.Main(m.M) }

// Run must leave no goroutine behind. Docker's client keeps connections of its own.
func TestMain(m *testing.M) {
	goleak.VerifyTestMain(withServers{m},
		goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"), goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"))
}
