//go:build !linux

package resident

// Shed has an effect only on Linux.
func Shed() {}
