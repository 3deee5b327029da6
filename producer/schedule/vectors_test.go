package schedule_test

import (
	"os"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/tickq/tickq/producer/schedule"
)

// A vector is a row of testdata/vectors.tsv.
type vector struct {
	spec        schedule.Spec
	after, next string
}

func readVectors(t testing.TB) []vector {
	t.Helper()
	data, err := os.ReadFile("testdata/vectors.tsv")
	if err != nil {
		t.Fatal(err)
	}
	var vectors []vector
	for _, line := range strings.Split(strings.TrimSpace(string(data)), "\n")[1:] {
		column := strings.Split(line, "\t")
		spec := schedule.Spec{Dialect: schedule.Dialect(column[0]), Zone: column[1], Expression: column[2]}
		vectors = append(vectors, vector{spec, column[3], column[4]})
	}
	return vectors
}

func TestVectors(t *testing.T) {
	for _, v := range readVectors(t) {
		s, err := schedule.Parse(v.spec)
		if (err != nil) != (v.next == "invalid") {
			t.Errorf("%+v: error is %v, want %s", v.spec, err, v.next)
		}
		if err != nil {
			continue
		}
		after := instant(t, v.after)
		times := nextTimes(s, after, 5)
		if got := formatTimes(times); got != v.next {
			t.Errorf("%+v after %s:\n got %s\nwant %s", v.spec, v.after, got, v.next)
		}
		for i, at := range times {
			if n := s.Count(after.Add(time.Second), at); n != int64(i) {
				t.Errorf("%+v: Count from %s to %s = %d, want %d", v.spec, v.after, at, n, i)
			}
			if prev, _ := s.Prev(at); i > 0 && !prev.Equal(times[i-1]) {
				t.Errorf("%+v: Prev(%s) = %s, want %s", v.spec, at, prev, times[i-1])
			}
		}
	}
}

func mustParse(t testing.TB, spec schedule.Spec) *schedule.Schedule {
	t.Helper()
	s, err := schedule.Parse(spec)
	if err != nil {
		t.Fatalf("Parse(%+v): %v", spec, err)
	}
	return s
}

func instant(t testing.TB, text string) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func nextTimes(s *schedule.Schedule, after time.Time, limit int) []time.Time {
	var times []time.Time
	for at, ok := s.Next(after); ok && len(times) < limit; at, ok = s.Next(at) {
		times = append(times, at)
	}
	return times
}

// formatTimes writes times as the vectors do.
func formatTimes(times []time.Time) string {
	if len(times) == 0 {
		return "never"
	}
	texts := make([]string, len(times))
	for i, at := range times {
		texts[i] = at.Format(time.RFC3339Nano)
	}
	return strings.Join(texts, ",")
}
