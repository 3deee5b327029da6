package schedule_test

import (
	"testing"
	"time"

	"github.com/tickq/tickq/producer/schedule"
)

var benchmarks = []struct{ name, expression string }{
	{"five-minutes", "*/5 * * * *"},
	{"weekdays", "30 9 * * MON-FRI"},
	{"every-second", "* * * * * *"},
	{"last-weekday", "0 0 18 LW * ?"},
	{"leap-monday", "0 0 0 29 2 MON"},
	{"never", "0 0 30 2 *"},
	{"interval", "@every 90s"},
}

func onEveryBenchmark(b *testing.B, run func(*testing.B, spec)) {
	for _, bench := range benchmarks {
		b.Run(bench.name, func(b *testing.B) {
			b.ReportAllocs()
			run(b, spec{Expression: bench.expression, Zone: "Europe/Berlin"})
		})
	}
}

func BenchmarkParse(b *testing.B) {
	onEveryBenchmark(b, func(b *testing.B, s spec) {
		for b.Loop() {
			if _, err := schedule.Parse(s); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkNext(b *testing.B) {
	onEveryBenchmark(b, func(b *testing.B, s spec) {
		parsed := mustParse(b, s)
		for i := int64(0); b.Loop(); i++ {
			parsed.Next(time.Unix(1800000000+i%4096*7919, 0)) // Spread over a year.
		}
	})
}

func BenchmarkCountTenYears(b *testing.B) {
	onEveryBenchmark(b, func(b *testing.B, s spec) {
		parsed, from := mustParse(b, s), time.Unix(1800000000, 0)
		until := from.AddDate(10, 0, 0)
		for b.Loop() {
			parsed.Count(from, until)
		}
	})
}
