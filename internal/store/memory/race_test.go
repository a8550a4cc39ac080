//go:build race

package memory

// The race detector makes each key cost many times more. This still passes the cap.
const sprayedMillions = 2
