package sqlexec

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tickq/tickq/store"
)

func texts(statements []statement) (texts []string) {
	for _, s := range statements {
		texts = append(texts, s.text)
	}
	return texts
}

func TestSplit(t *testing.T) {
	for _, test := range []struct {
		syntax
		script, want string
	}{
		{mysqlSyntax, "\uFEFF;a;\r\n b ;;-- the end", "a|b"},
		{mysqlSyntax, "# it's\n/* :x; */ a /*+ h; */ b; --", "a /*+ h; */ b"},
		{mysqlSyntax, "SET @a:=:shard, @b := '12:30', c::date, (:date)", "SET @a:=?, @b := '12:30', c::date, (?)"},
		{mysqlSyntax, `a 'it''s;' "\";" ` + "`\\`; b", `a 'it''s;' "\";" ` + "`\\`|b"},
		{mysqlSyntax, "/*!40101 SET a = 1 */; b", "/*!40101 SET a = 1 */|b"},
		{mysqlSyntax, "a 5--1; b", "a 5--1|b"},
		{sqliteSyntax, "a 5--1; b", "a 5--1; b"},
		{sqliteSyntax, `a 'C:\' [x;y]; b`, `a 'C:\' [x;y]|b`},
		{mysqlSyntax, "delimiter $$\r\nBEGIN up:LOOP a; END LOOP; END$$\nDELIMITER ;\nb; c", "BEGIN up:LOOP a; END LOOP; END|b|c"},
	} {
		statements, err := split(test.script, test.syntax)
		if got := strings.Join(texts(statements), "|"); got != test.want || err != nil {
			t.Errorf("%q gave %q, %v; want %q", test.script, got, err, test.want)
		}
	}
}

func TestSplitUndoesJoining(t *testing.T) {
	decoys := `[a;:?#/ \n-]{0,6}`
	token := rapid.OneOf(rapid.Just(":date"), rapid.StringMatching(`\w{1,5}|:=|'(`+decoys+`|''|\\'|")*'|`+
		`"(`+decoys+`|')*"|/\* '?`+decoys+` \*/|(#|-- )[a;:'"]{0,5}\n`))
	rapid.Check(t, func(t *rapid.T) {
		var written, want []string
		for _, tokens := range rapid.SliceOf(rapid.SliceOf(token)).Draw(t, "statements") {
			written = append(written, "DO "+strings.Join(tokens, " "))
			for at := slices.Index(tokens, ":date"); at >= 0; at = slices.Index(tokens, ":date") {
				tokens[at] = "?"
			}
			want = append(want, strings.TrimSpace("DO "+strings.Join(tokens, " ")))
		}
		if got, err := split(strings.Join(written, ";"), mysqlSyntax); err != nil || !slices.Equal(texts(got), want) {
			t.Fatalf("got %q, %v; want %q", texts(got), err, want)
		}
	})
}

func TestCheck(t *testing.T) {
	const advice = "would end the transaction that keeps this task exactly-once: do without it, or set transaction: false"
	for script, want := range map[Script]string{
		{SQL: "-- nothing\n;"}:                    "has no statement",
		{SQL: "SELECT 1;\nSELECT 'a"}:             "line 2: a ' is never closed",
		{SQL: "SELECT /* a"}:                      "line 1: a comment is never closed",
		{SQL: "SELECT ?"}:                         "write a named parameter",
		{SQL: "SELECT :dat"}:                      "there is no parameter :dat; there are :task, :fire_time, :date,",
		{SQL: "DO 1;\n# why\n/**/ truncate logs"}: "line 3: TRUNCATE " + advice,
		{SQL: "CREATE TABLE t (a INT)"}:           advice,
		{SQL: "START TRANSACTION; COMMIT"}:        advice,
		{SQL: "ROLLBACK"}:                         advice,
		{SQL: "OPTIMIZE TABLE t"}:                 advice,

		{"CREATE PROCEDURE p() BEGIN DO 1; END", true}: "DELIMITER //",
		{"DO 1;\nBEGIN; DELETE FROM t", true}:          "line 2: this transaction would be rolled back",

		{SQL: `SELECT 'C:\', TRUNCATE(1.5, 0)`}:                           "",
		{SQL: "CREATE TEMPORARY TABLE t (a INT); DROP TEMPORARY TABLE t"}: "",
		{SQL: "SAVEPOINT a; ROLLBACK TO a"}:                               "",
		{"TRUNCATE t; BEGIN; DELETE FROM u; COMMIT", true}:                "",
	} {
		err := script.Check()
		if want == "" && err == nil {
			continue
		}
		if mistake, ok := errors.AsType[*store.TaskError](err); !ok || want == "" || mistake.Key != "sql" || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q", script, err, want)
		}
	}
}
