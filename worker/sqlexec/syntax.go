package sqlexec

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/tickq/tickq/worker"
)

// syntax is where databases differ on what is a string or a comment.
type syntax struct {
	// backslashes escape in strings, as in MySQL without NO_BACKSLASH_ESCAPES.
	backslashes bool
	// sqlite has [names], and comments whose two dashes need no blank after them.
	sqlite bool
}

var mysqlSyntax, sqliteSyntax = syntax{backslashes: true}, syntax{sqlite: true}

// The answers are 1 if a backslash escapes, and 2 if --1 is a comment.
const syntaxProbe = `SELECT LENGTH('\\'), 2--1` + "\n"

type reading struct {
	statements []statement
	err        error
}

// readings is a script as each syntax has it, or just once if they all agree.
type readings map[syntax]reading

func (s Script) readings() readings {
	all, agree := readings{}, true
	for _, in := range []syntax{mysqlSyntax, {}, sqliteSyntax} {
		statements, err := s.parse(in)
		all[in] = reading{statements, errors.Unwrap(err)}
		agree = agree && reflect.DeepEqual(all[in], all[mysqlSyntax])
	}
	if agree {
		return readings{mysqlSyntax: all[mysqlSyntax]}
	}
	return all
}

// choose asks the database how it reads SQL, if that matters to this script.
func (r readings) choose(ctx context.Context, db session) ([]statement, error) {
	in := mysqlSyntax
	if len(r) > 1 {
		var length, difference int
		if err := db.QueryRowContext(ctx, syntaxProbe).Scan(&length, &difference); err != nil {
			return nil, fmt.Errorf("ask for the database's syntax: %w", err)
		}
		in = syntax{backslashes: length == 1, sqlite: difference == 2}
	}
	return r[in].statements, worker.Permanent(r[in].err)
}
