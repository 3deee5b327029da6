package schedule_test

import (
	"fmt"
	"log"
	"time"

	"github.com/tickq/tickq/producer/schedule"
)

// Berlin's clocks skip from 02:00 to 03:00 on 28 March 2027.
func Example() {
	s, err := schedule.Parse(schedule.Spec{Expression: "30 2 * * *", Zone: "Europe/Berlin"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(s.Describe())

	at := time.Date(2027, time.March, 27, 0, 0, 0, 0, s.Zone())
	for range 3 {
		at, _ = s.Next(at)
		fmt.Println(at.In(s.Zone()).Format(time.RFC3339))
	}
	// Output:
	// every day at 02:30
	// 2027-03-27T02:30:00+01:00
	// 2027-03-28T03:00:00+02:00
	// 2027-03-29T02:30:00+02:00
}
