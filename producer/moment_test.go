package producer_test

import (
	"testing"
	"time"

	"github.com/tickq/tickq/producer"
	"github.com/tickq/tickq/producer/schedule"
)

func TestAWallTimeMeansWhatItDoesInASchedule(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ zone, wall, expression, want string }{
		{"America/New_York", "2027-03-14 02:30", "30 2 * * *", "2027-03-14T07:00:00Z"}, // Skipped.
		{"Europe/Berlin", "2027-03-28 02:30", "30 2 * * *", "2027-03-28T01:00:00Z"},
		{"Australia/Lord_Howe", "2027-10-03 02:15", "15 2 * * *", "2027-10-02T15:30:00Z"},
		{"America/New_York", "2027-11-07 01:30", "30 1 * * *", "2027-11-07T05:30:00Z"}, // Repeated.
		{"Europe/Berlin", "2027-10-31 02:30", "30 2 * * *", "2027-10-31T00:30:00Z"},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		moment, err := producer.ParseMoment(c.wall)
		if err != nil {
			t.Fatal(err)
		}
		daily, err := schedule.Parse(schedule.Spec{Expression: c.expression, Zone: c.zone})
		if err != nil {
			t.Fatal(err)
		}
		got := moment.Resolve(time.Time{}, zone)
		if fire, _ := daily.Next(got.Add(-6 * time.Hour)); got.Format(time.RFC3339) != c.want || !fire.Equal(got) {
			t.Errorf("%s in %s is %v and fires at %v, want %s", c.wall, c.zone, got, fire, c.want)
		}
	}
}
