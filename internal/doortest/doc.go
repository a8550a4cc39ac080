// Package doortest tests the doors together, with the built program and with
// real proxies running the files under deploy/.
package doortest
