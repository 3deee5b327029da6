package store

import (
	"database/sql"
	"time"
)

// instant is a time as the tables hold it: microseconds since the Unix epoch.
// Zero means that there is none.
type instant int64

// never is later than any fire time: the first instant of the year 10000.
const never instant = 253_402_300_800_000_000

const second = instant(time.Second / time.Microsecond)

// instantOf maps the zero time to zero.
func instantOf(t time.Time) instant {
	if t.IsZero() {
		return 0
	}
	return instant(t.UnixMicro())
}

// orNever maps the zero time to never, for a time that lies ahead if it exists.
func orNever(t time.Time) instant {
	if t.IsZero() {
		return never
	}
	return instantOf(t)
}

// time maps both zero and never to the zero time.
func (i instant) time() time.Time {
	if i == 0 || i >= never {
		return time.Time{}
	}
	return time.UnixMicro(int64(i)).UTC()
}

func (i instant) add(d time.Duration) instant {
	return min(i+instant(d.Microseconds()), never)
}

// sub saturates where a Duration cannot hold the difference.
func (i instant) sub(j instant) time.Duration {
	return time.UnixMicro(int64(i)).Sub(time.UnixMicro(int64(j)))
}

func (i instant) String() string { return i.time().Format(time.RFC3339Nano) }

// Scan spares each column of the hot paths a detour through text, which
// database/sql takes for a named integer type.
func (i *instant) Scan(src any) error {
	if n, ok := src.(int64); ok {
		*i = instant(n)
		return nil
	}
	var n sql.NullInt64
	err := n.Scan(src)
	*i = instant(n.Int64)
	return err
}
