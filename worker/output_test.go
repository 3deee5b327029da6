package worker

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestOutputKeepsBothEndsInFlatMemory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var o output
		var all []byte
		for i, size := range rapid.SliceOfN(rapid.IntRange(0, 3*keptOutput), 0, 8).Draw(t, "writes") {
			chunk := bytes.Repeat([]byte{'a' + byte(i), '0' + byte(size%10), '\n'}, size)[:size]
			if n, err := o.Write(chunk); n != size || err != nil {
				t.Fatalf("wrote %d of %d: %v", n, size, err)
			}
			all = append(all, chunk...)
		}
		want := all
		if over := len(all) - 2*keptOutput; over > 0 {
			want = fmt.Appendf(nil, "%s\n[tickq: %d bytes left out]\n%s", all[:keptOutput], over, all[len(all)-keptOutput:])
		}
		if !bytes.Equal(o.excerpt(), want) || len(o.tail) > 2*keptOutput {
			t.Fatalf("kept %d bytes of %d, want %d", len(o.excerpt()), len(all), len(want))
		}
	})
}

func TestOutputIsNotCutInsideACharacter(t *testing.T) {
	for shift := range 4 {
		var o output
		pad := strings.Repeat("x", shift)
		_, _ = o.Write([]byte(pad + strings.Repeat("🙂", keptOutput) + pad))
		if !utf8.Valid(o.excerpt()) {
			t.Errorf("shifted by %d, the excerpt is not valid UTF-8", shift)
		}
	}
}
