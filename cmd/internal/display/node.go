package display

import "github.com/tickq/tickq/store"

// Roles names what a node does.
func Roles(n store.NodeRecord) (roles []string) {
	if n.Producer {
		roles = append(roles, "producer")
	}
	if n.Worker {
		roles = append(roles, "worker")
	}
	return roles
}

// NodeState says in a word how a node stands: live, draining, stuck or silent.
func NodeState(n store.NodeRecord) string {
	switch {
	case !n.Live:
		return "silent"
	case n.Stuck > 0:
		return "stuck"
	case n.Worker && len(n.Queues) == 0:
		return "draining"
	}
	return "live"
}
