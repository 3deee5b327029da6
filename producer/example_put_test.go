package producer_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	_ "time/tzdata"

	"github.com/tickq/tickq/producer"
	"github.com/tickq/tickq/store"
	_ "github.com/tickq/tickq/store/sqlite"
)

func ExampleProducer_PutTask() {
	withProducer(func(ctx context.Context, p *producer.Producer, _ *sql.DB) error {
		for customer, zone := range []string{"Europe/Berlin", "Asia/Tokyo"} {
			args, _ := json.Marshal(map[string]int{"customer": customer})
			err := p.PutTask(ctx, store.Task{
				Name: fmt.Sprint("report/", customer), Handler: "report", Args: args,
				Schedule: "0 8 * * MON", Zone: zone,
			})
			if err != nil {
				return err
			}
		}
		return p.DeleteTask(ctx, "report/0")
	})
	// Output: report/1 {"customer":1} Asia/Tokyo
}

func ExampleProducer_PutTaskTx() {
	withProducer(func(ctx context.Context, p *producer.Producer, pool *sql.DB) error {
		tx, err := pool.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		// Insert the order here. The reminder then exists exactly if the order does.
		reminder := store.Task{Name: "remind/42", Handler: "remind", Args: []byte(`42`), Schedule: "@at 2040-03-01 09:00", Zone: "Europe/Paris"}
		if err := p.PutTaskTx(ctx, tx, reminder); err != nil {
			return err
		}
		return tx.Commit()
	})
	// Output: remind/42 42 Europe/Paris
}

// withProducer runs an example on a new SQLite file, and prints the tasks that it leaves.
func withProducer(example func(context.Context, *producer.Producer, *sql.DB) error) {
	fatal := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "tickq-example")
	fatal(err)
	defer func() { fatal(os.RemoveAll(dir)) }()
	db, err := store.Open(ctx, "sqlite:"+filepath.Join(dir, "app.db"))
	fatal(err)
	defer func() { fatal(db.Close()) }()
	pool, err := sql.Open("sqlite", filepath.Join(dir, "app.db"))
	fatal(err)
	defer func() { fatal(pool.Close()) }()
	p, err := producer.New(db, producer.Config{})
	fatal(err)

	fatal(example(ctx, p, pool))
	tasks, err := p.ListTasks(ctx, store.TaskFilter{})
	fatal(err)
	for _, record := range tasks {
		fmt.Println(record.Task.Name, string(record.Task.Args), record.Task.Zone)
	}
}
