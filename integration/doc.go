// Package integration tests tickq from outside: real processes, real databases and
// a network that breaks. Runs are counted by what the tasks themselves wrote.
//
// No test fails because the machine is slow. Where a promise is about time, the test
// asserts the order of events, and logs the time that it measured.
package integration
