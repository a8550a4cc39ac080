package policy

import (
	"slices"
	"strings"
	"unicode"

	"github.com/aforo-go/aforo/internal/keys/fold"
	"github.com/aforo-go/aforo/internal/slip"
)

const missingAddress = "address"

var (
	builtinKeys  = []string{KeyIP, KeyNetwork, KeyPath, KeyAll}
	reservedKeys = []string{KeyIP, KeyNetwork, KeyPath, KeyAll, Human, Crawler, string(CountCost)}
	// usualKeys declares the keys that people expect to be built in.
	usualKeys = map[string]string{
		"account": "{from: body.email, as: email}   # or jwt.sub, basic.user, header.NAME",
		"api_key": "{from: header.X-API-Key, secret: true}",
		"email":   "{from: body.email, as: email}",
		"phone":   "{from: body.phone, as: phone}",
	}
	sourceForms = map[string]string{
		"header": "header.NAME", "cookie": "cookie.NAME", "query": "query.NAME", "param": "param.NAME",
		"body": "body.FIELD", "basic": "basic.user", "jwt": "jwt.CLAIM",
	}
)

func (c *checker) declareKeys() {
	c.keyNames = slices.Clone(builtinKeys)
	taken := map[string]bool{}
	for i := range c.policy.Keys {
		k := &c.policy.Keys[i]
		c.enter("key", k.Name)
		c.name("key", &k.Name, taken)
		if slices.Contains(reservedKeys, strings.ToLower(k.Name)) {
			c.fail(&k.Name, "the name %s is built in; give this key another", quote(k.Name))
		}
		c.keys[k.Name] = k
		c.keyNames = append(c.keyNames, k.Name)
		c.key(k)
	}
}

func (c *checker) key(k *Key) {
	for i := range k.From {
		c.source(&k.From[i], "header", "cookie", "query", "param", "body", "basic", "jwt")
	}
	checkRepeats(c, k.From)
	known := !c.broken[k] && !c.broken[&k.As]
	for i, form := range k.As {
		checkWord(c, "form", &k.As[i], forms)
		known = known && !c.broken[&k.As[i]]
		if form == AsExact && len(k.As) > 1 {
			c.fail(&k.As[i], "exact leaves a value as it is, so it goes with no other form; keep one")
		}
	}
	checkRepeats(c, k.As)
	switch {
	case k.Region == "":
	case k.Region == "UK":
		c.fail(&k.Region, `region "UK" is not a country code; write GB`)
	case !fold.IsRegion(k.Region):
		c.fail(&k.Region, "region %s is not a country code; write two capital letters, such as CO or US", quote(k.Region))
	case known && !slices.Contains(k.As, AsPhone):
		c.fail(&k.Region, "region is for phone numbers; add as: phone, or remove it")
	}
	checkWord(c, "value for missing", &k.Missing, []string{missingAddress})
}

// source checks a place in a request or an answer, which must be of one of kinds.
func (c *checker) source(field *string, kinds ...string) {
	kind, name, _ := strings.Cut(*field, ".")
	switch {
	case !slices.Contains(kinds, kind):
		if near := slip.Closest(kind, kinds); near != "" && name != "" {
			c.fail(field, "unknown source %s; did you mean %s?", quote(*field), quote(near+"."+name))
			return
		}
		var choices []string
		for _, kind := range kinds {
			choices = append(choices, sourceForms[kind])
		}
		c.fail(field, "%s is not a source here; use %s", quote(*field), oneOf(choices))
	case strings.Contains(name, ", "):
		c.fail(field, "%s is read as one source; write several as [a, b]", quote(*field))
	case name == "" || name != strings.TrimSpace(name) || strings.ContainsFunc(name, unicode.IsControl),
		kind == "basic" && name != "user",
		kind == "body" && slices.Contains(strings.Split(name, "."), ""),
		(kind == "header" || kind == "cookie") && !headerPattern.MatchString(name):
		c.fail(field, "%s is not a source; write %s", quote(*field), sourceForms[kind])
	case kind == "jwt" && !given(c, &c.policy.JWT) && !c.broken[c.policy]:
		c.fail(field, "%s needs a way to verify tokens; add:\n    jwt: {jwks: \"https://id.example.com/jwks.json\"}   # or public_key, secret_env", quote(*field))
	}
}

// useKey checks a mention of a key, where the words in also are allowed too.
// It returns the key's declaration, if there is one.
func (c *checker) useKey(field *string, also ...string) *Key {
	name := *field
	if slices.Contains(builtinKeys, name) || slices.Contains(also, name) {
		return nil
	}
	if k := c.keys[name]; k != nil {
		return k
	}
	if c.full() || c.broken[&c.policy.Keys] || c.broken[c.policy] && c.policy.Keys == nil {
		c.broken[field] = true
		return nil
	}
	kind, _, _ := strings.Cut(name, ".")
	switch near := slip.Closest(name, slices.Concat(c.keyNames, also)); {
	case near != "":
		c.fail(field, "unknown key %s; did you mean %s?", quote(name), quote(near))
	case usualKeys[name] != "":
		c.fail(field, "the key %s is not declared; say where it comes from:\n    keys:\n      %s: %s", quote(name), name, usualKeys[name])
	case strings.ContainsAny(name, ",+ "):
		c.fail(field, "%s is read as one key; write several as [a, b]", quote(name))
	case sourceForms[kind] != "" && kind != name:
		c.fail(field, "%s is a source, not a key; declare a key and use its name here:\n    keys:\n      client: {from: %[1]s}", quote(name))
	default:
		c.fail(field, "unknown key %s; declare it under keys, or use %s", quote(name), oneOf(slices.Concat(builtinKeys, also)))
	}
	return nil
}
