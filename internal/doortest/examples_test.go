package doortest

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/aforo-go/aforo/internal/testkit"
)

func exampleEnvironment(t *testing.T, language string) (*site, []string) {
	s := newSite(t, read(t, "../../examples/"+language+"/aforo.yaml"), token)
	return s, append(os.Environ(), "AFORO_URL="+s.aforo.Listener("decide"), "AFORO_DECIDE_TOKEN="+token)
}

func TestThePythonExampleSendsThreeTextsAndSettlesThem(t *testing.T) {
	t.Parallel()
	s, env := exampleEnvironment(t, "python")
	for i, want := range []string{"sent to", "sent to", "sent to", "not sent: Too many requests"} {
		cmd := exec.Command("python3", "../../examples/python/send_sms.py", "+14155550123", "Your code is 123456")
		cmd.Env = env
		if out, err := cmd.CombinedOutput(); !strings.HasPrefix(string(out), want) || (err == nil) != (i < 3) {
			t.Errorf("text %d: %v: %s", i+1, err, out)
		}
	}
	rest := request{method: "POST", path: "/v1/check", headers: []string{"Authorization", "Bearer " + token},
		body: `{"rule":"send-sms","keys":{"phone":"+14155550124"},"cost":4997}`}
	expect(t, s.aforo.Listener("decide"), rest, 200).contains(t, `"allowed":true`, `"remaining":0`)
}

func TestTheNodeExampleCountsOnlyWrongPasswords(t *testing.T) {
	t.Parallel()
	_, env := exampleEnvironment(t, "node")
	port := testkit.FreePort(t)
	cmd := exec.Command("node", "../../examples/node/login.mjs")
	env = append(env, "PORT="+port)
	cmd.Env = env
	run(t, cmd)
	url := "http://127.0.0.1:" + port
	await(t, url)
	expect(t, url, request{headers: []string{"Authorization", "Basic YW5hOnNlY3JldA=="}}, 200, 200, 200, 200, 200, 200)
	got := expect(t, url, request{headers: []string{"Authorization", "Basic YW5hOng="}}, 401, 401, 401, 401, 401, 429)
	if got.header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
}
