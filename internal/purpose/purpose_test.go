package purpose_test

import (
	"strings"
	"testing"

	"github.com/aforo-go/aforo/internal/purpose"
	"github.com/aforo-go/aforo/policy"
)

func TestRoutesAreKnownByTheirWords(t *testing.T) {
	for want, routes := range map[policy.Purpose]string{
		policy.Login: `POST /login, POST /users/sign_in, POST /api/v2/auth/signIn, POST /wp-login.php, POST /Account/LogOn,
			POST /api/sessions, POST /oauth/token, POST /x?grant_type=password, POST /iniciar-sesi%C3%B3n, POST /acceso,
			POST /api/autenticación, POST /v1/accounts:signInWithPassword, POST /login/password, POST /api-token-auth/,
			POST /users/sign_in.{format}`,
		policy.OTP: `POST /login/verify, POST /verify, POST /auth/verify-otp, POST /2fa, POST /factors/{id}/verify,
			POST /verificar-código, POST /otp/validar, POST /phone/confirm, POST /login/code, POST /verify/check,
			POST /self-service/verification, POST /auth/verifyOTP, POST /codigo/verificar, POST /password/reset/confirm`,
		policy.Message: `POST /forgot-password, POST /password/reset, POST /recover, POST /otp/send, POST /resend-verification,
			POST /contact, POST /contáctanos, POST /recuperar-contraseña, POST /enviar-codigo, POST /magic-link, POST /sms,
			POST /send-verification-email, POST /teams/{id}/invite, POST /factors/{id}/challenge`,
		policy.Signup: `POST /signup, POST /auth/register, POST /sign-up, POST /usuarios/registro, POST /crear-cuenta`,
		policy.Paid:   `POST /v1/chat/completions, POST /v1/embeddings, POST /traducir, POST /models/{m}:generateContent`,
		policy.Search: `GET /search, GET /search/*, POST /products/_search, GET /búsqueda?q=a, GET /search/users`,
		"": `GET /login, POST /logout, POST /token/refresh, POST /token?grant_type=refresh_token, POST /checkout/sessions,
			POST /devices/register, POST /contacts, POST /crm/{id}/contact, POST /orders/{id}/confirm, POST /blog/how-to-login,
			POST /login-history, GET /js/search.js, GET /research, DELETE /session, OPTIONS /login, POST /coupons/validate,
			POST /2fa/disable, POST /check-email, POST /backups/{id}/recover, POST /counters/reset, POST /cards/token, POST /token/verify,
			POST /factors, POST /, POST /*, POST /{id}, POST /authors, POST /invites/{id}/accept, POST /cart/check,
			POST /auth/google/login, GET /posts/binary-search-trees-made-simple`,
	} {
		for route := range strings.SplitSeq(routes, ",") {
			method, path, _ := strings.Cut(strings.TrimSpace(route), " ")
			if got := purpose.Infer(method, path); got != want {
				t.Errorf("%s %s: got %q, want %q", method, path, got, want)
			}
		}
	}
}

func TestFieldsAreKnownByTheirNames(t *testing.T) {
	for want, names := range map[purpose.Role]string{
		purpose.Email:    "email emailAddress e-mail correo_electrónico user_email",
		purpose.Phone:    "phone phoneNumber teléfono celular",
		purpose.Account:  "username user[login] user_name identifier X-User-Id usuario emailOrPhone to",
		purpose.Password: "password new_password contraseña clave",
		purpose.Code:     "code otp verificationCode código sms_code",
		purpose.Token:    "token refresh_token session_id challenge_id Authorization",
		purpose.APIKey:   "X-API-Key apikey api_key",
		purpose.Device:   "User-Agent X-Device-Id",
		purpose.Query:    "q searchTerm",
		purpose.Paging:   "page_token limit",
		purpose.Unknown:  "csrf_token country_code code_challenge redirect_to email_verified title",
	} {
		for name := range strings.FieldsSeq(names) {
			if got := purpose.Field(name); got != want {
				t.Errorf("%s: got role %d, want %d", name, got, want)
			}
		}
	}
}

func FuzzAnyPathIsJudged(f *testing.F) {
	f.Add("/api/{id}:signIn?grant_type=password")
	f.Fuzz(func(t *testing.T, path string) {
		purpose.Infer("POST", path)
		if got := purpose.Infer("GET", path); got != "" && got != policy.Search {
			t.Errorf("a GET of %q is taken for %s", path, got)
		}
	})
}
