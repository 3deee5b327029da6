package proc

import "syscall"

// diesWithParent covers a test binary that times out, and so runs no clean-up.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
