package proc

import "syscall"

// diesWithParent covers a test binary that times out, and so runs no clean-up. The
// child gets its own process group, since the kernel thaws a frozen member of an orphaned one.
func diesWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
