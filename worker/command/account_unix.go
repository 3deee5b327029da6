//go:build unix

package command

import (
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// account is a user to run commands as.
type account struct {
	*user.User
	// credential is nil for the worker's own user.
	credential *syscall.Credential
}

func findAccount(name string) (*account, error) {
	lookup := user.Lookup
	if _, err := strconv.Atoi(name); err == nil {
		lookup = user.LookupId
	}
	u, err := lookup(name)
	switch {
	case err != nil:
		return nil, fmt.Errorf("find %.140q on this machine: %w", name, err)
	case u.Uid == strconv.Itoa(os.Geteuid()):
		return &account{User: u}, nil
	case os.Geteuid() != 0:
		return nil, fmt.Errorf("only a worker that runs as root can run commands as %q", name)
	}
	groups, err := u.GroupIds()
	if err != nil {
		return nil, fmt.Errorf("list groups of %q: %w", name, err)
	}
	var ids []uint32
	for _, text := range append([]string{u.Uid, u.Gid}, groups...) {
		id, err := strconv.ParseInt(text, 10, 64) // On macOS, nobody is -2.
		if err != nil {
			return nil, fmt.Errorf("read ids of %q: %w", name, err)
		}
		ids = append(ids, uint32(id))
	}
	return &account{u, &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}}, nil
}
