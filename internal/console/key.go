package console

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/aforo-go/aforo/internal/keys"
	"github.com/aforo-go/aforo/policy"
)

const digestPrefix = "sha256:"

// search is the form that looks up a key.
type search struct {
	Names  []string
	Chosen string
}

type keyPage struct {
	Search   search
	Health   Health
	Keys     []Key
	Counters []Counter
	Mistake  error
	WasReset bool
}

// Spent reports whether a reset would change anything.
func (p keyPage) Spent() bool {
	return slices.ContainsFunc(p.Counters, func(c Counter) bool { return c.Used() > 0 || c.RetryAfter > 0 })
}

func keyLink(keys []Key) string   { return Path + "key?" + keyQuery(keys) }
func resetLink(keys []Key) string { return Path + "reset?" + keyQuery(keys) }

func keyQuery(keys []Key) string {
	query := url.Values{}
	for _, k := range keys {
		query.Add("k", k.Name+"="+k.Value)
	}
	return query.Encode()
}

func (c *console) key(w http.ResponseWriter, r *http.Request) {
	page := keyPage{WasReset: r.URL.Query().Has("reset")}
	if page.Keys, page.Mistake = ParseKeys(r.URL.Query()["k"]); page.Mistake == nil {
		page.Counters, page.Mistake = c.counters(r.Context(), Question{Keys: page.Keys}, false)
	}
	c.showKey(w, page)
}

func (c *console) showKey(w http.ResponseWriter, page keyPage) {
	status := http.StatusOK
	page.Search, page.Health = search{Names: keyNames(c.Limiter.Policy())}, c.Health()
	if len(page.Keys) > 0 {
		page.Search.Chosen = page.Keys[0].Name
	}
	if page.Mistake != nil {
		status, page.Keys = http.StatusUnprocessableEntity, nil
	}
	c.render(w, status, "key", page)
}

// find is posted to, so that a secret gets into no URL but as its digest.
func (c *console) find(w http.ResponseWriter, r *http.Request) {
	k := Key{r.PostFormValue("name"), strings.TrimSpace(r.PostFormValue("value"))}
	if declared := c.Limiter.Policy().Key(k.Name); declared != nil && declared.Secret && !strings.HasPrefix(k.Value, digestPrefix) {
		reader, _ := keys.NewReader(&policy.Policy{Keys: []policy.Key{*declared}}) // fails only over a jwt section
		digest, fault := reader.Key(k.Name).Append(nil, k.Value)
		if fault != nil {
			c.showKey(w, keyPage{Keys: []Key{k}, Mistake: errors.New(fault.Message)})
			return
		}
		k.Value = string(digest)
	}
	http.Redirect(w, r, keyLink([]Key{k}), http.StatusSeeOther)
}

// reset takes its keys from the query, which carries any bytes; a form's field does not.
func (c *console) reset(w http.ResponseWriter, r *http.Request) {
	keys, err := ParseKeys(r.URL.Query()["k"])
	if err == nil {
		_, err = c.counters(r.Context(), Question{Keys: keys, Limit: r.PostFormValue("limit")}, true)
	}
	if err != nil {
		c.showKey(w, keyPage{Keys: keys, Mistake: err})
		return
	}
	http.Redirect(w, r, keyLink(keys)+"&reset", http.StatusSeeOther)
}
