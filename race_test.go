//go:build race

package aforo_test

// raceDetector makes sync.Pool drop items at random.
const raceDetector = true
