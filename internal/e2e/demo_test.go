package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/aforo-go/aforo/internal/binarytest"
	"github.com/aforo-go/aforo/internal/browsertest"
	"github.com/aforo-go/aforo/internal/demo"
	"github.com/aforo-go/aforo/internal/testkit"
)

func startDemo(t *testing.T) *binarytest.Process {
	t.Helper()
	return binarytest.Start(t, binarytest.Command(t, "demo", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"))
}

func TestTheDemosPolicyPassesTheAudit(t *testing.T) {
	t.Parallel()
	out, err := binarytest.Command(t, "check", "--policy", binarytest.PolicyFile(t, demo.Policy)).CombinedOutput()
	testkit.Contains(t, string(out), "0 errors, 0 warnings")
	testkit.Check(t, err)
}

func TestTheDemosCommandsDoWhatItSaysAndLeaveNothing(t *testing.T) {
	t.Parallel()
	p := startDemo(t)
	want := []string{
		`^(401 ){5}(429 ){3}$`,
		`^(401 ){3}(429 ){2}$`,
		`^(401 ){5}(429 ){2}$`,
		`^(200 ){10}`, // on a slow machine the bucket refills meanwhile
		`^(200 ){3}(429 ){2}$`,
		`"status":403`,
		`^(200 ){6}(429 ){2}$`,
	}
	commands := regexp.MustCompile(`(?m)^   .*curl.*$`).FindAllString(p.Output(), -1)
	if len(commands) != len(want) {
		t.Fatalf("%d commands, want %d", len(commands), len(want))
	}
	for i, command := range commands {
		out, err := exec.Command("sh", "-c", command).CombinedOutput()
		if err != nil || !regexp.MustCompile("(?m)"+want[i]).Match(out) {
			t.Errorf("%s\nprinted %q, %v; want %s", command, out, err, want[i])
		}
	}
	testkit.Equal(t, "mail sent", strings.Count(get(p.URL+"/outbox").body, "<article"), 3)
	p.Stop()
	testkit.Equal(t, "files left", len(testkit.Must(os.ReadDir(p.Cmd.Dir))), 0)
}

// visitor is a person in the demo's shop.
type visitor struct {
	t       *testing.T
	browser context.Context
	url     string
}

func newVisitor(t *testing.T) visitor {
	return visitor{t, browsertest.New(t), startDemo(t).URL}
}

// open goes to a page, and types the text of each "field=text".
func (v visitor) open(path string, fields ...string) {
	v.t.Helper()
	browsertest.Do(v.browser, v.t, chromedp.Navigate(v.url+path))
	v.fill(fields...)
}

func (v visitor) fill(fields ...string) {
	v.t.Helper()
	for _, field := range fields {
		name, text, _ := strings.Cut(field, "=")
		browsertest.Do(v.browser, v.t, chromedp.SendKeys(chromedp.CSS("[name="+name+"]"), text))
	}
}

// submit presses the form's button, and waits for a page that shows text.
func (v visitor) submit(text, screenshot string) {
	v.t.Helper()
	browsertest.Get(v.browser, v.t, chromedp.Evaluate[int](`setTimeout(() => document.querySelector("form button").click())`))
	v.sees(text, screenshot)
}

func (v visitor) sees(text, screenshot string) {
	v.t.Helper()
	browsertest.WaitText(v.browser, v.t, text)
	browsertest.Screenshot(v.browser, v.t, "demo-"+screenshot)
}

func (v visitor) outbox() string { return get(v.url + "/outbox").body }

func TestAScriptOnTheContactFormSendsNoMailAndAPersonDoes(t *testing.T) {
	t.Parallel()
	v := newVisitor(t)
	testkit.Equal(t, "without the page", post(v.url+"/contact", "email=bot@x.test&message=spam").status, 403)
	v.open("/contact")
	browsertest.Get(v.browser, t, chromedp.Evaluate[int](
		`for (const field of document.querySelectorAll("input, textarea")) field.value = "spam@x.test"; 0`))
	v.submit("not sent", "caught")
	testkit.Contains(t, v.outbox(), "No mail yet")

	v.open("/contact", "email=person@x.test", "message=Do you <b>ship</b> to Cali?")
	v.sees("Write to us", "contact")
	time.Sleep(2 * time.Second) // the form's min_time
	v.submit("Your message is on its way", "sent")
	v.open("/outbox")
	v.sees("Do you <b>ship</b> to Cali?", "outbox")
}

func TestAChallengedSignupGoesThroughWithoutRetyping(t *testing.T) {
	t.Parallel()
	v := newVisitor(t)
	testkit.Equal(t, "a script", post(v.url+"/signup", "email=bot@x.test&password=1").status, 429)
	v.open("/signup", "email=person@x.test", "password=a long one")
	v.submit("We have written to person@x.test", "signed-up")
	testkit.Equal(t, "mail sent", strings.Count(v.outbox(), "<article"), 1)
	testkit.Equal(t, "the password typed", post(v.url+"/login", "email=person@x.test&password=a+long+one").status, 200)
}

func TestTheDemosCustomerLogsInDuringAnAttackAndSpendsTokens(t *testing.T) {
	t.Parallel()
	v := newVisitor(t)
	v.open("/")
	v.sees("A shop to abuse", "home")
	v.open("/catalog")
	v.sees("Sidama", "catalog")
	v.open("/login", "password=espresso")
	v.submit("We have sent you a code", "code")
	testkit.Equal(t, "guesses", statuses(5, 1, func(i int) reply {
		return post(v.url+"/login", fmt.Sprint("email=customer@example.com&password=", i))
	}), "401:3 429:2")

	v.open("/login", "password=espresso")
	v.submit("We have sent you a code", "code")
	v.fill("code=" + regexp.MustCompile(`code is (\d{6})`).FindStringSubmatch(v.outbox())[1])
	v.submit("You are logged in", "logged-in")
	v.open("/assistant")
	v.submit("Charged 69 tokens", "assistant")
}
