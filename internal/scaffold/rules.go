package scaffold

import (
	"fmt"
	"strings"

	"github.com/aforo-go/aforo/policy"
)

// The functions here return a rule without routes. A key of "" is one that is
// not known: the limits that need it are left as comments.

const unknownKey = "KEY"

// limits returns the limits field. Each line that mentions KEY gets key, or is commented out.
func limits(key string, lines ...string) []string {
	out := []string{"limits:"}
	for _, line := range lines {
		if key == "" && strings.Contains(line, unknownKey) {
			line = "# " + line
		} else {
			line = strings.ReplaceAll(line, unknownKey, key)
		}
		out = append(out, "  "+line)
	}
	return out
}

func protecting(p policy.Purpose, comment string, fields []string, limits []string) *rule {
	lines := append([]string{"protects: " + string(p)}, fields...)
	return &rule{name: string(p), comments: []string{comment}, lines: append(lines, limits...)}
}

// loginRule counts failures if it knows what a success is, and else attempts.
func loginRule(key string, success []int) *rule {
	const comment = "Guessing passwords: at one account from anywhere, or at many accounts from one address."
	if len(success) == 0 {
		return protecting(policy.Login, comment,
			[]string{"# TODO: list in success the statuses that only a right password gets, then add count: failures"},
			limits(key, "account: {by: KEY, limit: 30/15m}", "address: {by: ip, limit: 200/15m}"))
	}
	statuses := strings.Join(strings.Fields(fmt.Sprint(success)), ", ")
	return protecting(policy.Login, comment,
		[]string{"success: " + statuses + "   # a wrong password must get none of these"},
		limits(key, "account: {by: KEY, limit: 10/15m, count: failures}", "address: {by: ip, limit: 100/15m, count: failures}"))
}

// codeRule also counts by ticket, a key that stands for the account for a while, if there is one.
func codeRule(key, ticket string) *rule {
	return protecting(policy.OTP, "Guessing a one-time code.",
		[]string{"# code: {digits: 6, lifetime: 10m}   # with your own figures, aforo check gives the odds"},
		limits(key, append(ifKnown(ticket, "ticket: {by: %s, limit: 10/10m}"), "account: {by: KEY, limit: 10/10m}", "address: {by: ip, limit: 100/10m}")...))
}

const bill = "   # set it to the most that you would pay for"

func messageRule(key string) *rule {
	return protecting(policy.Message, "Flooding someone with mail or SMS, at your expense.", nil,
		limits(key, "recipient: {by: KEY, limit: 10/1h}", "address: {by: ip, limit: 100/1h}", "total: {by: all, limit: 20000/1d}"+bill))
}

func contactRule() *rule {
	r := protecting(policy.Message, "Spam through a form whose messages all come to you.", nil,
		limits("", "address: {by: ip, limit: 20/1h}", "total: {by: all, limit: 1000/1d}"))
	r.name = "contact"
	return r
}

func paidRule(key string) *rule {
	return protecting(policy.Paid, "Running up your bill.", nil,
		limits(key, "client: {by: KEY, limit: 5000/1d}", "address: {by: ip, limit: 300/1m}", "total: {by: all, limit: 100000/1d}"+bill))
}

func signupRule() *rule {
	return protecting(policy.Signup, "Fake accounts.", nil, limits("", "address: {by: ip, limit: 50/1h}"))
}

func searchRule() *rule {
	return protecting(policy.Search, "Scraping, and costly queries.", nil, limits("", "address: {by: ip, limit: 300/1m}"))
}

func tokenRule() *rule {
	return &rule{
		name:     "token",
		comments: []string{"These take a token that your server issued. If a person could guess it, protect them as otp."},
		lines:    limits("", "address: {by: ip, limit: 300/1m}"),
	}
}

func passwordRule(session string) *rule {
	return &rule{
		name:     "password",
		comments: []string{"Guessing the password from inside a stolen session."},
		lines:    limits("", append(ifKnown(session, "session: {by: %s, limit: 20/15m}"), "address: {by: ip, limit: 100/15m}")...),
	}
}

// ifKnown returns a limit by key, or nothing if there is no such key.
func ifKnown(key, format string) []string {
	if key == "" {
		return nil
	}
	return []string{fmt.Sprintf(format, key)}
}

func clientRule(key string) *rule {
	return &rule{
		name:     "clients",
		comments: []string{"An allowance for each API key."},
		lines: append([]string{"mode: shadow   # TODO: delete this line if each client has a key of its own, not one that all share"},
			limits(key, "key: {by: KEY, limit: 600/1m}")...),
	}
}
