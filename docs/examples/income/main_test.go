package main

import (
	"context"
	"os"
	"sync"
	"testing"

	"go.uber.org/zap/zaptest"

	"github.com/tickq/tickq/integration/testdb"
)

func TestMain(m *testing.M) { os.Exit(testdb.Main(m)) }

func TestTwoCopiesCreditEachUserOnce(t *testing.T) {
	db := testdb.MySQL(t)
	if err := createAccounts(t.Context(), db.SQL); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	var copies sync.WaitGroup
	defer copies.Wait()
	defer stop()
	for range 2 {
		copies.Go(func() {
			if err := run(ctx, db.DSN, zaptest.NewLogger(t)); err != nil && ctx.Err() == nil {
				t.Error(err)
			}
		})
	}
	testdb.Eventually(t, "two fire times", func() bool { return db.Int(t, `SELECT COUNT(DISTINCT earned_at) FROM example_income`) >= 2 })
	if n := db.Int(t, `SELECT COUNT(*) - 3 * COUNT(DISTINCT earned_at) FROM example_income`); n != 0 {
		t.Errorf("%d credits too many", n)
	}
}
