package demo

import (
	"embed"
	"html/template"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

// The account that the shop opens with.
const (
	customer = "customer@example.com"
	password = "espresso"
)

const outboxSize = 100

var (
	//go:embed pages.html static
	files embed.FS
	pages = template.Must(template.ParseFS(files, "pages.html"))
)

// shop's accounts and codes are bounded by the policy's limits on signup.
type shop struct {
	mu        sync.Mutex
	passwords map[string]string
	codes     map[string]code
	outbox    []mail // newest first
}

type mail struct {
	Time              time.Time
	To, Subject, Text string
}

type product struct {
	ID                int
	Name, Note, Color string
	Price             int
}

var products = []product{
	{1, "Huila", "Red apple and panela", "#b4532a", 14},
	{2, "Nariño", "Lime and caramel", "#5d7f3a", 15},
	{3, "Sidama", "Jasmine and peach", "#c98a2b", 17},
	{4, "Antigua", "Cocoa and spice", "#6b4636", 13},
	{5, "Nyeri", "Blackcurrant", "#6d3a62", 18},
	{6, "Tarrazú", "Honey and orange", "#cf7030", 14},
	{7, "Cerrado", "Hazelnut", "#8a6d3b", 11},
	{8, "Gayo", "Cedar and herbs", "#35665c", 13},
	{9, "Boquete", "Bergamot", "#3f6b96", 29},
	{10, "Cajamarca", "Plum and toffee", "#8c3543", 13},
	{11, "Huye", "Black tea", "#4a4f7c", 16},
	{12, "Chiapas", "Almond, without caffeine", "#5c6670", 12},
}

// page is what the templates show.
type page struct {
	Title, Notice string
	Failed        bool
	Email         string
	Tries         []try
	Policy        string
	Products      []product
	Mail          []mail
}

func newShop() http.Handler {
	s := &shop{passwords: map[string]string{customer: password}, codes: map[string]code{}}
	mux := http.NewServeMux()
	for name, p := range map[string]page{
		"login":     {Title: "Log in", Email: customer},
		"recover":   {Title: "Forgot your password?"},
		"signup":    {Title: "Open an account"},
		"contact":   {Title: "Write to us"},
		"assistant": {Title: "Ask the barista"},
		"catalog":   {Title: "Coffee", Products: products},
		"policy":    {Title: "The policy", Policy: Policy},
	} {
		mux.HandleFunc("GET /"+name, func(w http.ResponseWriter, _ *http.Request) { show(w, http.StatusOK, name, p) })
	}
	mux.Handle("GET /static/", http.FileServerFS(files))
	mux.HandleFunc("GET /{$}", home)
	mux.HandleFunc("GET /catalog/{id}", showProduct)
	mux.HandleFunc("GET /outbox", s.showOutbox)
	mux.HandleFunc("POST /login", s.login)
	mux.HandleFunc("POST /login/verify", s.verify)
	mux.HandleFunc("POST /recover", s.recoverAccount)
	mux.HandleFunc("POST /signup", s.signup)
	mux.HandleFunc("POST /contact", s.contact)
	mux.HandleFunc("POST /v1/chat/completions", complete)
	return mux
}

func show(w http.ResponseWriter, status int, name string, p page) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	p.Failed = status != http.StatusOK
	_ = pages.ExecuteTemplate(w, name, p) // fails only if the client has left
}

func home(w http.ResponseWriter, r *http.Request) {
	show(w, http.StatusOK, "home", page{Title: "A shop to abuse", Tries: tries("http://" + r.Host)})
}

func showProduct(w http.ResponseWriter, r *http.Request) {
	id, err := strconv.Atoi(r.PathValue("id"))
	if err != nil || id < 1 || id > len(products) {
		show(w, http.StatusNotFound, "catalog", page{Title: "Coffee", Notice: "We have no such coffee.", Products: products})
		return
	}
	show(w, http.StatusOK, "catalog", page{Title: products[id-1].Name, Products: products[id-1 : id]})
}

func (s *shop) showOutbox(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	sent := slices.Clone(s.outbox)
	s.mu.Unlock()
	show(w, http.StatusOK, "outbox", page{Title: "Outbox", Mail: sent})
}

func (s *shop) contact(w http.ResponseWriter, r *http.Request) {
	s.send("shop@example.com", "Message from "+emailOf(r), r.PostFormValue("message"))
	show(w, http.StatusOK, "done", page{Title: "Thank you", Notice: "Your message is on its way."})
}

func (s *shop) send(to, subject, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outbox = slices.Insert(s.outbox[:min(len(s.outbox), outboxSize-1)], 0, mail{time.Now(), to, subject, text})
}
