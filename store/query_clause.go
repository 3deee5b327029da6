package store

import "strings"

// clause is a condition with its arguments.
type clause struct {
	sql  string
	args []any
}

func joinClauses(operator string, clauses ...clause) (joined clause) {
	for _, c := range clauses {
		joined.args = append(joined.args, c.args...)
	}
	joined.sql = "(" + strings.Join(project(clauses, func(c clause) string { return c.sql }), " "+operator+" ") + ")"
	return joined
}

func anys(names []string) []any { return project(names, func(name string) any { return name }) }
