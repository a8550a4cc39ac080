package server

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

func TestACardOfVersionOneOpens(t *testing.T) {
	dir := t.TempDir()
	text := `{"version":1,"started":"2027-01-02T10:00:00Z","policy":"/etc/aforo/aforo.yaml","admin":"http://127.0.0.1:9280","store":"redis:6379"}`
	if err := os.WriteFile(filepath.Join(dir, "service.json"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	want := Card{1, time.Date(2027, 1, 2, 10, 0, 0, 0, time.UTC), "/etc/aforo/aforo.yaml", "http://127.0.0.1:9280", "redis:6379", dir}
	if got, err := ReadCard(dir); err != nil || got != want {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestInstancesThatShareAFolderShareItsToken(t *testing.T) {
	dir := t.TempDir()
	tokens := make([]string, 8)
	var instances sync.WaitGroup
	for i := range tokens {
		instances.Go(func() { tokens[i], _ = keepToken(dir) })
	}
	instances.Wait()
	for _, token := range tokens {
		if token != tokens[0] || len(token) < minToken {
			t.Fatal(tokens)
		}
	}
}

func TestAnAdminAddressHasOneSpelling(t *testing.T) {
	for address, want := range map[string]string{
		":9280": "http://127.0.0.1:9280", "0.0.0.0:9280": "http://127.0.0.1:9280", "[::]:9280": "http://127.0.0.1:9280",
		"http://localhost:9280/": "http://127.0.0.1:9280", "10.0.0.5:9280": "http://10.0.0.5:9280", "https://admin.test": "https://admin.test",
	} {
		if got := Reachable(address); got != want {
			t.Errorf("%s: got %s", address, got)
		}
	}
}
