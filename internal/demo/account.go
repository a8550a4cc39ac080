package demo

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"
)

const codeLifetime = 10 * time.Minute

type code struct {
	digits  string
	expires time.Time
}

var plusTag = regexp.MustCompile(`\+[^@]*@`)

// emailOf reads an address as mail servers do, so that its spellings are one account.
func emailOf(r *http.Request) string {
	return plusTag.ReplaceAllString(strings.ToLower(strings.TrimSpace(r.PostFormValue("email"))), "@")
}

func (s *shop) passwordOf(email string) (string, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, ok := s.passwords[email]
	return p, ok
}

func (s *shop) login(w http.ResponseWriter, r *http.Request) {
	email := emailOf(r)
	if want, ok := s.passwordOf(email); !ok || want != r.PostFormValue("password") {
		show(w, http.StatusUnauthorized, "login", page{Title: "Log in", Email: email, Notice: "Wrong email or password."})
		return
	}
	s.sendCode(email)
	show(w, http.StatusOK, "verify", page{Title: "Enter your code", Email: email, Notice: "We have sent you a code."})
}

func (s *shop) recoverAccount(w http.ResponseWriter, r *http.Request) {
	email := emailOf(r)
	if _, ok := s.passwordOf(email); ok {
		s.sendCode(email)
	}
	show(w, http.StatusOK, "verify", page{Title: "Enter your code", Email: email, Notice: "If that account exists, we have sent it a code."})
}

func (s *shop) sendCode(email string) {
	var random [8]byte
	rand.Read(random[:])
	c := code{fmt.Sprintf("%06d", binary.BigEndian.Uint64(random[:])%1e6), time.Now().Add(codeLifetime)}
	s.mu.Lock()
	s.codes[email] = c
	s.mu.Unlock()
	s.send(email, "Your code is "+c.digits, "It works once, for ten minutes.")
}

func (s *shop) verify(w http.ResponseWriter, r *http.Request) {
	email, digits := emailOf(r), r.PostFormValue("code")
	s.mu.Lock()
	c := s.codes[email]
	right := time.Now().Before(c.expires) && c.digits == digits
	if right {
		delete(s.codes, email)
	}
	s.mu.Unlock()
	if !right {
		show(w, http.StatusUnauthorized, "verify", page{Title: "Enter your code", Email: email, Notice: "That code is wrong or has expired."})
		return
	}
	show(w, http.StatusOK, "done", page{Title: "Welcome back", Notice: "You are logged in as " + email + "."})
}

func (s *shop) signup(w http.ResponseWriter, r *http.Request) {
	email, chosen := emailOf(r), r.PostFormValue("password")
	if !strings.Contains(email, "@") || chosen == "" {
		show(w, http.StatusBadRequest, "signup", page{Title: "Open an account", Email: email, Notice: "Give an email address and a password."})
		return
	}
	s.mu.Lock()
	_, taken := s.passwords[email]
	if !taken {
		s.passwords[email] = chosen
	}
	s.mu.Unlock()
	if taken {
		s.send(email, "You already have an account", "Log in, or ask for a code if you forgot your password.")
	} else {
		s.send(email, "Welcome to the shop", "Your account is ready.")
	}
	show(w, http.StatusOK, "done", page{Title: "Check your mail", Notice: "We have written to " + email + "."})
}
