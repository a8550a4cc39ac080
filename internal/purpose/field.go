package purpose

import "strings"

// Role is what a field, a header or a key holds.
type Role uint8

// The roles. Email, Phone and Account name an account or a recipient.
const (
	Unknown Role = iota
	Email
	Phone
	Account
	Password
	Code   // short enough to guess
	Token  // issued by the server: a session, a link, a challenge
	APIKey // issued to one client for good
	Device // says which browser or program is calling
	Query  // words to search for
	Paging
)

// NamesAccount reports whether r says whose account or inbox a request is aimed at.
func (r Role) NamesAccount() bool { return r == Email || r == Phone || r == Account }

//nolint:misspell // Some words are Spanish.
var (
	aside = vocab(`csrf xsrf captcha recaptcha turnstile country area postal zip promo coupon referral invite language
		challenge verifier type method redirect remember verified confirmed template subject sender from reply
		clientid scope locale pais tipo recordar asunto remitente`)
	paging = vocab(`page perpage pagesize pagetoken limit offset cursor skip after before sort order orderby
		pagina limite orden`)
	apiKey = vocab(`apikey accesskey subscriptionkey claveapi llave`)
	device = vocab(`device fingerprint agent browser visitor forwarded ip dispositivo navegador`)
	token  = vocab(`token session sid ticket nonce authorization assertion flow challengeid authcode sesion`)
	short  = vocab(`code otp totp pin passcode codigo`)
	email  = vocab(`email mail correo`)
	phone  = vocab(`phone mobile msisdn tel telephone cellphone telefono celular movil`)
	person = vocab(`user username userid login log loginid loginname identifier identity account accountid accountname
		accountnumber handle nickname sub uid customer customerid member memberid to recipient destination
		usuario nombreusuario nombredeusuario idusuario cuenta identificador documento numerodocumento nrodocumento numdocumento identificacion cedula dni rut
		destinatario destino para`)
	existing = vocab(`current old existing actual anterior antigua`)
	either   = vocab(`or o`)
	query    = vocab(`q query search searchterm searchtext term keyword keywords buscar busqueda consulta termino`)
)

// Incidental reports whether a name, such as csrf_token or redirect_url, is known
// to be neither an account nor its secret.
func Incidental(name string) bool { return Field(name) == Unknown && aside.in(split(name)) }

// Existing reports whether a name, such as old_password, speaks of the value now in force.
func Existing(name string) bool { return existing.in(split(name)) }

// Field returns the role of a field, a header or a key, by its name.
func Field(name string) Role {
	words := split(name[strings.LastIndexByte(name, '[')+1:]) // a form writes user[email]
	if len(words) > 1 && words[0] == "x" {
		words = words[1:]
	}
	switch {
	case paging.is(words):
		return Paging
	case query.is(words):
		return Query
	case apiKey.in(words):
		return APIKey
	case token.is(words):
		return Token
	case aside.in(words):
		return Unknown
	case device.in(words):
		return Device
	case short.in(words):
		return Code
	case token.in(words):
		return Token
	case password.in(words), password[strings.TrimRight(strings.Join(words[max(0, len(words)-1):], ""), "12")]:
		return Password
	case person.is(words), either.in(words) && (email.in(words) || phone.in(words)):
		return Account
	case email.in(words):
		return Email
	case phone.in(words):
		return Phone
	}
	return Unknown
}
