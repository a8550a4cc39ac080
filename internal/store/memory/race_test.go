//go:build race

package memory

// The race detector makes a key so slow that the largest test is scaled down.
const scaleDown = 20
