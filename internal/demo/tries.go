package demo

import "strings"

// try is an experiment for the reader, to paste into a POSIX shell.
type try struct{ Title, Expect, Command string }

func tries(url string) []try {
	expand := strings.NewReplacer("URL", url, "STATUS", `curl -s -o /dev/null -w '%{http_code} '`).Replace
	list := []try{
		{
			"Guess a one-time code from 8 addresses",
			"The account is counted, so only five guesses arrive.",
			`for i in $(seq 8); do STATUS -H "X-Forwarded-For: 198.51.100.$i" -d "email=victim@example.com&code=00000$i" URL/login/verify; done`,
		},
		{
			"Guess a password",
			"After three failures each guess must wait. A browser that has logged in before still gets in.",
			`for i in $(seq 5); do STATUS -d "email=` + customer + `&password=guess$i" URL/login; done`,
		},
		{
			"Try one password on many accounts",
			"The sixth account meets a human check.",
			`for i in $(seq 7); do STATUS -H 'X-Forwarded-For: 192.0.2.1' -d "email=user$i@example.com&password=123456" URL/login; done`,
		},
		{
			"Scrape the catalog",
			"A burst of ten passes. An override refills pro-key twenty times as fast.",
			`for i in $(seq 12); do STATUS -H 'X-API-Key: free-key' URL/catalog/$i; done`,
		},
		{
			"Flood an inbox",
			"Three mails go out, however the address is spelled.",
			`for i in $(seq 5); do STATUS -d "email=Customer%2B$i@example.com" URL/recover; done`,
		},
		{
			"Spam the contact form",
			"A script is caught, and no mail is sent.",
			`curl -s -d 'email=bot@example.com&message=Buy+now&website=spam.example' URL/contact`,
		},
		{
			"Run up the bill",
			"Each call reserves tokens and pays for those it used, until the budget is spent.",
			`for i in $(seq 8); do STATUS -H 'X-API-Key: free-key' -H 'Content-Type: application/json' -d '{"messages":[{"role":"user","content":"Which coffee?"}]}' URL/v1/chat/completions; done`,
		},
	}
	for i := range list {
		list[i].Command = expand(list[i].Command) + "; echo"
	}
	return list
}
