//go:build !race

package aforo_test

const raceDetector = false
