//go:build !race

package memory

const sprayedMillions = 10
