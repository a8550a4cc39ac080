//go:build !race

package memory

const scaleDown = 1
