// Package purpose tells from English or Spanish words what a route is for and
// what a field holds. It prefers saying nothing to raising a false alarm.
package purpose

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/aforo-go/aforo/policy"
)

//nolint:misspell // Some words are Spanish.
var (
	login = vocab(`login logon signin authenticate iniciarsesion iniciosesion iniciodesesion ingresar autenticar
		autenticarse loguear sesioniniciar authlocal`)
	// These name a login only when nothing else in the path gives them another sense.
	loginAlone = vocab(`auth authentication session sessions token tokenauth apitokenauth sesion sesiones acceso acceder
		entrar ingreso autenticacion`)
	signup      = vocab(`signup registrarse crearcuenta createaccount nuevacuenta`)
	signupAlone = vocab(`register registration registrations registro registrar alta`)
	accounts    = vocab(`user users account accounts customers members usuario usuarios cuenta cuentas clientes socios`)
	neutral     = vocab(`api rest app web public mobile auth oauth oauth2 oidc openid connect jwt identity self service
		admin user users account accounts customer customers member members clients new create es en local
		usuario usuarios cuenta cuentas cliente clientes autenticacion nuevo`)

	// lookup marks a route that takes an address without writing to it.
	lookup = vocab(`check exists exist available availability lookup find validate unsubscribe discover sso
		existe disponible validar consultar baja`)
	provider = vocab(`google facebook apple github microsoft twitter linkedin discord social`)
	// root names where a whole API is mounted.
	root = vocab(`api apis rest app public`)

	code    = vocab(`otp totp mfa 2fa twofactor twostep factor factors onetime dosfactores dospasos verificationcheck`)
	codeish = vocab(`code pin codigo`)
	verify  = vocab(`verify verification verifications validate confirm confirmation check verificar verificacion validar
		confirmar confirmacion comprobar`)
	send     = vocab(`send request challenge start init generate notification enviar envio solicitar pedir generar`)
	channel  = vocab(`sms email emails mail correo correos phone telefono celular whatsapp`)
	sendable = vocab(`code link verify verification confirmation invitation codigo enlace verificacion invitacion`)
	message  = vocab(`forgot forgotpassword lostpassword resend magic magiclink passwordless reauthenticate invite invites
		invitations newsletter sendmail sendsms olvide olvido reenviar invitar invitaciones boletin`)
	recovery = vocab(`recover recovery recuperar recuperacion`)
	reset    = vocab(`reset restablecer restablecimiento resetear`)
	// recovering marks what someone who cannot log in asks for.
	recovering = vocab(`forgot forgotpassword lostpassword magiclink passwordless olvide olvido`)
	// reclaim marks steps that send a message if they take an address, and nothing that is secret.
	reclaim  = vocab(`unlock activate activation subscribe desbloquear activar activacion suscribir suscribirse`)
	password = vocab(`password passwords passwd pwd pass passphrase contrasena contrasenia clave`)
	contact  = vocab(`contact contactus contactform feedback enquiry inquiry contacto contactanos contactenos contactar`)
	sms      = vocab(`sms whatsapp`)

	paid = vocab(`completions embeddings generations generatecontent transcriptions transcribe translate summarize
		inference ocr tts geocode traducir transcribir resumir`)
	search = vocab(`search autocomplete typeahead buscar busqueda busquedas buscador autocompletar`)

	// bystander marks the pages and settings that stand beside a sensitive route.
	bystander = vocab(`logout signout refresh revoke introspect callback settings config history attempts status
		enable disable setup enroll accept decline template templates saved index webhook webhooks flows how css js
		png svg jpg gif ico cerrar historial ajustes estado aceptar como`)
	filler = vocab(`php asp aspx jsp do html htm json xml cgi`)
)

// longestName is the most words in a segment that names an action; more make an article's title.
const longestName = 5

// Infer returns what requests to path seem to be for, or "". The path may be a
// route's pattern and may have a query. An empty method stands for any.
func Infer(method, path string) policy.Purpose {
	path, query, _ := strings.Cut(path, "?")
	before, last := segments(path)
	if len(last) > longestName || bystander.in(last) {
		return ""
	}
	switch strings.ToUpper(method) {
	case "", http.MethodPost, http.MethodPut, http.MethodPatch:
		if values, _ := url.ParseQuery(query); values.Has("grant_type") {
			if values.Get("grant_type") == "password" {
				return policy.Login
			}
			return ""
		}
		if p := ofAction(before, last); p != "" {
			return p
		}
	case http.MethodGet, http.MethodHead:
	default:
		return ""
	}
	if search.in(last) && len(last) <= 3 || len(before) > 0 && search[before[len(before)-1]] {
		return policy.Search
	}
	return ""
}

// ofAction judges a write by its last segment, in the light of those before.
func ofAction(before, last []string) policy.Purpose {
	all := slices.Concat(before, last)
	// alone reports that the last segment has a word of v, and the rest say nothing but also.
	alone := func(v, also vocabulary) bool {
		rest := slices.DeleteFunc(slices.Clone(all), func(word string) bool { return v[word] || also[word] })
		return v.in(last) && neutral.all(rest)
	}
	aboutAccount := code.in(all) || login.in(all) || password.in(all) || recovery.in(all) || channel.in(all) ||
		signup.in(all) || signupAlone.in(all)
	switch {
	case slices.Contains(last, "challenge") && code.in(last):
		return policy.OTP // two-factor-challenge takes the code; factors/{id}/challenge sends it
	case message.in(last) && !verify.in(last), message.in(last[:min(1, len(last))]),
		send.in(last) && (code.in(all) || channel.in(all) || sendable.in(all) || password.in(all) || recovery.in(all) || message.in(all)),
		channel.is(last) && password.in(before):
		return policy.Message
	case last != nil && last[0] == "check" && !code.in(all) && !codeish.in(all) && !verify.in(before):
		return "" // check-email asks whether a name is free
	case verify.in(last) && (aboutAccount || alone(verify, nil) || verify.in(before)),
		verify.in(last) && codeish.in(all) && alone(verify, codeish),
		code.in(last) && !strings.HasPrefix(last[0], "factor"),
		codeish.in(last) && (login.in(before) || code.in(before) || verify.in(before) || recovering.in(before)):
		return policy.OTP
	case alone(recovery, codeish), (reset.in(last) || recovery.in(last)) && password.in(all),
		password.in(last) && (reset.in(before) || recovery.in(before)),
		contact.in(last) && (len(last) > 1 || neutral.all(before)), sms.is(last):
		return policy.Message
	case signup.in(last), signup.in(before) && channel.is(last), alone(signupAlone, channel):
		return policy.Signup
	case provider.in(all) && !paid.in(last):
		return "" // the password is typed elsewhere
	case login.in(last), login.in(slices.Concat(before[max(0, len(before)-1):], last)) && !login.in(before), loginAlone.is(last) && neutral.all(before), password.is(last) && login.in(before):
		return policy.Login
	case paid.in(last):
		return policy.Paid
	}
	return ""
}

var parameter = regexp.MustCompile(`\{[^}]*\}`)

// segments returns the words of a path's last fixed segment, and of those
// before it. Parameters, versions, ids and file suffixes are left out.
func segments(path string) (before, last []string) {
	if plain, err := url.PathUnescape(path); err == nil {
		path = plain
	}
	for segment := range strings.SplitSeq(path, "/") {
		if strings.Contains(segment, "{") {
			segment = parameter.ReplaceAllString(segment, " ")
		}
		words := slices.DeleteFunc(split(segment), func(word string) bool {
			return filler[word] || strings.Trim(word, "v0123456789") == ""
		})
		if len(words) > 0 {
			before, last = append(before, last...), words
		}
	}
	return before, last
}

// FixedRecipient reports whether a path or a rule's name speaks of a contact
// form, whose messages all go to the site's owner.
func FixedRecipient(name string) bool { return contact.in(split(name)) }

// Accounts reports whether a path ends in a collection of accounts, such as /api/users.
func Accounts(path string) bool {
	_, last := segments(path)
	return accounts.is(last)
}

// Registers reports whether a path ends in a word for registering or creating, whatever its object.
func Registers(path string) bool {
	before, last := segments(path)
	creates := slices.ContainsFunc(last, func(word string) bool { return word == "create" || word == "crear" })
	return signupAlone.in(last) || creates && accounts.in(slices.Concat(before[max(0, len(before)-1):], last)) && !login.in(last) && !loginAlone.in(last)
}

// AboutAccess reports whether a path ends in a word about getting into an account, or being written to.
func AboutAccess(path string) bool {
	before, last := segments(path)
	return password.in(last) || reset.in(last) || reclaim.in(last) || login.in(before) && channel.is(last) ||
		password.in(before) && (reset.in(before) || recovery.in(before))
}

// LooksUp reports whether a path speaks of asking about an address, or of dropping it.
func LooksUp(path string) bool {
	words := split(path)
	return lookup.in(words) || bystander.in(words)
}

// Anonymous reports whether a path is one that people call because they are not logged in.
func Anonymous(path string) bool {
	before, last := segments(path)
	all := slices.Concat(before, last)
	return login.in(last) || recovering.in(all) || recovery.in(last) || reset.in(all) && password.in(all)
}

// Root reports whether a path, such as /api/v1, says only where an API is mounted.
func Root(path string) bool {
	before, last := segments(path)
	return root.all(before) && root.all(last)
}

// ShortCode reports whether a path speaks of a second factor or a one-time code.
func ShortCode(path string) bool { return code.in(split(path)) }
