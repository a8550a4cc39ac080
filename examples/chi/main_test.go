package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/aforo-go/aforo"
)

func TestReportedRowsSpendTheAccountsBudget(t *testing.T) {
	limiter, err := aforo.Load("aforo.yaml", aforo.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer limiter.Close()
	router := newRouter(limiter)
	for i, step := range []struct {
		session string
		want    int
	}{{"forged", 401}, {"s1", 200}, {"s2", 200}, {"s1", 429}, {"s3", 200}} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/export", nil)
		r.AddCookie(&http.Cookie{Name: "session", Value: step.session})
		router.ServeHTTP(w, r)
		if w.Code != step.want {
			t.Fatalf("request %d got %d, want %d", i+1, w.Code, step.want)
		}
	}
}
