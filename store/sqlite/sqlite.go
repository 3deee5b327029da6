// Package sqlite links the SQLite driver, so that store.Open accepts
// "sqlite:PATH". A SQLite file serves the processes of one machine.
//
//	import _ "github.com/tickq/tickq/store/sqlite"
package sqlite

import _ "modernc.org/sqlite" // Registers the driver.
