// Package harness runs a cluster of real processes under a seeded schedule of
// faults, and checks what its tasks wrote against tickq's promises.
//
// A short run is part of the suite. The long one is
//
//	go test ./integration/harness -run TestPromisesHoldUnderFaults -v -timeout 2h -long
//
// The seed fixes each node's sequence of faults, but not how that interleaves
// with the work. With -keep DIR the journals and logs outlive the run.
package harness
