package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"

	"github.com/aforo-go/aforo"
)

func start(t *testing.T) func(r *http.Request, want int) {
	gin.SetMode(gin.TestMode)
	limiter, err := aforo.Load("aforo.yaml", aforo.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { limiter.Close() })
	handler := newHandler(limiter)
	return func(r *http.Request, want int) {
		t.Helper()
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, r)
		if w.Code != want {
			t.Fatalf("got %d, want %d: %s", w.Code, want, w.Body)
		}
	}
}

func TestOnlyReportedFailuresCount(t *testing.T) {
	expect := start(t)
	login := func(password string) *http.Request {
		r := httptest.NewRequest(http.MethodPost, "/login", strings.NewReader("email=user@example.com&password="+password))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		return r
	}
	for range 3 {
		expect(login("example"), http.StatusOK)
		expect(login("wrong"), http.StatusOK)
	}
	expect(login("wrong"), http.StatusTooManyRequests)
}

func TestEachAccountHasItsOwnReports(t *testing.T) {
	expect := start(t)
	report := func(session string) *http.Request {
		r := httptest.NewRequest(http.MethodGet, "/report", nil)
		r.AddCookie(&http.Cookie{Name: "session", Value: session})
		return r
	}
	expect(report("forged"), http.StatusUnauthorized)
	expect(report("s1"), http.StatusOK)
	expect(report("s1"), http.StatusOK)
	expect(report("s1"), http.StatusTooManyRequests)
	expect(report("s2"), http.StatusOK)
}
