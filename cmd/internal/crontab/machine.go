package crontab

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"strings"

	"github.com/tickq/tickq/producer/schedule"
)

// MachineZone returns the IANA name of this machine's zone, or "" if it has none
// that a task can use. Go's time.Local does not keep the name.
func MachineZone() string {
	if tz := os.Getenv("TZ"); tz != "" && !strings.HasSuffix(tz, "/localtime") {
		return zoneName(tz)
	}
	if link, err := os.Readlink("/etc/localtime"); err == nil {
		return zoneName(link)
	}
	text, _ := os.ReadFile("/etc/timezone") // Where it is missing, the zone is unknown.
	return zoneName(string(text))
}

// zoneName takes the name out of ":Asia/Tokyo" or "/usr/share/zoneinfo/Asia/Tokyo".
func zoneName(text string) string {
	name := strings.TrimPrefix(strings.TrimSpace(text), ":")
	if _, rest, found := strings.Cut(name, "zoneinfo/"); found {
		name = strings.TrimPrefix(rest, "posix/")
	}
	if _, err := schedule.LoadZone(name); err != nil {
		return ""
	}
	return strings.Replace(name, "Etc/UTC", "UTC", 1)
}

// homeless reports a user of this machine, such as nobody, whose home directory does not exist.
func homeless(name string) bool {
	account, err := user.Lookup(name)
	if err != nil {
		return false
	}
	_, err = os.Stat(account.HomeDir)
	return errors.Is(err, fs.ErrNotExist)
}
