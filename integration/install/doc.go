// Package install tests each way to install tickq, from outside the checkout.
//
// The tests compile tickq again and need git and GoReleaser, so they are behind
// the build tag "install". .ci/install-check runs them.
package install
