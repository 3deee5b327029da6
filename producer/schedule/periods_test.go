package schedule

import (
	"testing"
	"time"
)

// These zones have changed their rules, or follow unusual ones.
func TestPeriodsMatchTheZoneDatabase(t *testing.T) {
	for _, name := range []string{
		"UTC", "Asia/Shanghai", "America/Ciudad_Juarez", "America/Nuuk", "Africa/Casablanca", "Asia/Gaza",
		"Australia/Lord_Howe", "Pacific/Apia", "Europe/Dublin",
	} {
		z, err := loadZone(name)
		if err != nil {
			t.Fatal(err)
		}
		all := span{startOfTime, cycleEnd + cycleLength + 1000*secondsPerDay}
		for p := range z.periods(all) {
			within := p.intersect(all)
			for _, at := range []int64{within.start, (within.start + within.end) / 2, within.end - 1} {
				if _, want := time.Unix(at, 0).In(z.location).Zone(); p.offset != int64(want) {
					t.Fatalf("%s at %s: offset is %d, want %d", name, time.Unix(at, 0).UTC(), p.offset, want)
				}
			}
		}
	}
}
