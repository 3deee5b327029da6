package store

import (
	"net/url"
	"strings"

	"github.com/go-sql-driver/mysql"
)

const addressForms = "write mysql://user:password@host:3306/name or sqlite:PATH"

// ParseAddress reads a mysql:// URL or a go-sql-driver DSN. Its errors quote no
// part of the address, since any part of a mistyped one may be the password.
func ParseAddress(address string) (*mysql.Config, error) {
	rest, isURL := strings.CutPrefix(address, "mysql://")
	if !isURL {
		config, err := mysql.ParseDSN(address)
		if err != nil || config.DBName == "" {
			return nil, Errorf(ErrInvalid, "the database address is not understood: %s", addressForms)
		}
		return config, nil
	}
	u, err := url.Parse("mysql://" + rest)
	if err != nil || len(u.Path) < 2 {
		return nil, Errorf(ErrInvalid, "the database address is not understood: %s", addressForms)
	}
	config, err := mysql.ParseDSN("tcp(" + u.Host + ")" + u.Path + "?" + u.RawQuery)
	if err != nil {
		return nil, Errorf(ErrInvalid, "the database address has an option that is not understood")
	}
	config.User = u.User.Username()
	config.Passwd, _ = u.User.Password()
	return config, nil
}
