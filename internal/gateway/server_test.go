package gateway

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aforo-go/aforo/internal/testkit"
)

var hasty = patience{header: stated.header, body: 2 * time.Second, write: 2 * time.Second, idle: time.Minute}

func hastyFront(t *testing.T, text string, upstream http.HandlerFunc) string {
	t.Helper()
	t.Parallel()
	return serve(t, newGateway(t, text, application(t, upstream)), hasty)
}

func countBody(w http.ResponseWriter, r *http.Request) {
	n, _ := io.Copy(io.Discard, r.Body)
	fmt.Fprint(w, n)
}

// dripping yields one byte at a time, each well within the wait for a body.
type dripping struct{}

func (dripping) Read(p []byte) (int, error) {
	time.Sleep(hasty.body / 10)
	return copy(p, "x"), nil
}

func TestADrippedBodyIsCutOff(t *testing.T) {
	address := hastyFront(t, loose, countBody)
	for proto, client := range clients(t) {
		res, err := client.Post("http://"+address, "", io.LimitReader(dripping{}, 600))
		if err != nil {
			continue // the refusal can lose the race with the closing
		}
		res.Body.Close()
		testkit.Equal(t, proto, res.StatusCode, http.StatusRequestTimeout)
	}
}

func TestAStalledBodyIsAnsweredAndClosed(t *testing.T) {
	address := hastyFront(t, "rules: {closed: {route: /closed, by: ip, limit: 0/1m}}", countBody)
	for target, want := range map[string]int{"/closed": 429, "/open": 408} {
		c := dial(t, address).send("POST " + target + " HTTP/1.1\r\nHost: a\r\nContent-Length: 100\r\n\r\nx")
		testkit.Equal(t, target, c.reply().status, want)
		_, err := c.reader.ReadByte()
		testkit.Equal(t, target+" then", err, io.EOF)
	}
}

func TestAClientThatStopsReadingIsCutOff(t *testing.T) {
	cut := make(chan struct{})
	address := hastyFront(t, loose, func(w http.ResponseWriter, _ *http.Request) {
		for chunk := make([]byte, 1<<16); ; {
			if _, err := w.Write(chunk); err != nil {
				cut <- struct{}{}
				return
			}
		}
	})
	for proto, client := range clients(t) {
		res := testkit.Must(client.Get("http://" + address)) //nolint:bodyclose // below
		select {
		case <-cut:
		case <-time.After(30 * time.Second):
			t.Errorf("%s: the upstream is still held", proto)
		}
		res.Body.Close()
	}
}

func TestWaitingForTheUpstreamIsNotHeldAgainstTheClient(t *testing.T) {
	const size = 16 << 20
	address := hastyFront(t, loose, func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(2 * hasty.body)
		countBody(w, r)
		w.(http.Flusher).Flush()
		time.Sleep(2 * hasty.write)
	})
	for proto, client := range clients(t) {
		t.Run(proto, func(t *testing.T) {
			t.Parallel()
			res := testkit.Must(client.Post("http://"+address, "", strings.NewReader(strings.Repeat("x", size)))) //nolint:bodyclose // on the next line
			defer res.Body.Close()
			testkit.Equal(t, "answer", res.Proto+" "+string(testkit.Must(io.ReadAll(res.Body))), fmt.Sprint(proto, " ", size))
		})
	}
}

func TestAnAcceptedStreamMayPauseBothWays(t *testing.T) {
	address := hastyFront(t, loose, func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		fmt.Fprint(w, "got ")
		_ = control.Flush()
		_, _ = io.Copy(w, r.Body)
	})
	for proto, client := range clients(t) {
		body, send := io.Pipe()
		go fmt.Fprint(send, "one ")
		res := testkit.Must(client.Post("http://"+address, "", body)) //nolint:bodyclose // below
		time.Sleep(2 * hasty.body)
		fmt.Fprint(send, "two")
		send.Close()
		testkit.Equal(t, proto, string(testkit.Must(io.ReadAll(res.Body))), "got one two")
		res.Body.Close()
	}
}

func TestAConnectionServesOnAfterBodies(t *testing.T) {
	c := dial(t, hastyFront(t, "rules: {closed: {route: /closed, by: ip, limit: 0/1m}}", countBody))
	const post = " HTTP/1.1\r\nHost: a\r\nContent-Length: 3\r\n"
	testkit.Equal(t, "allowed", c.send("POST /"+post+"\r\nabc").reply().body, "3")
	testkit.Equal(t, "refused", c.send("POST /closed"+post+"\r\nabc").reply().status, 429)
	time.Sleep(2 * hasty.body)
	testkit.Equal(t, "invited", c.send("POST /"+post+"Expect: 100-continue\r\n\r\n").reply().status, 100)
	r := c.send("abc").reply()
	for r.status == 100 { // the upstream's own may follow
		r = c.reply()
	}
	testkit.Equal(t, "after a pause", r.body, "3")
}
