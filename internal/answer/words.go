package answer

import (
	"html"
	"html/template"
	"strconv"
	"time"
)

// words holds what a person is told: what happened, and what to do when no wait is known.
var words = [len(kinds)]struct{ title, what, next Text }{
	Refused: {
		Text{"Please wait before trying again", "Espera antes de volver a intentarlo"},
		Text{"There have been too many requests, so this one did not go through.", "Ha habido demasiadas solicitudes, así que esta no se ha procesado."},
		later,
	},
	Closed: {
		Text{"This is closed for now", "Esto está cerrado por ahora"},
		Text{"This part of the site is not taking requests.", "Esta parte del sitio no acepta solicitudes."},
		Text{"If you need it, contact the people who run the site.", "Si la necesitas, contacta con los responsables del sitio."},
	},
	Caught: {
		Text{"Your form was not sent", "Tu formulario no se ha enviado"},
		Text{
			"Our spam filter stopped it. If you filled it in yourself, we are sorry.",
			"Nuestro filtro de spam lo ha detenido. Si lo escribiste tú, lo sentimos.",
		},
		Text{
			"Go back, copy what you wrote and reload the page. Fill in the form without autofill, wait a few seconds and send it again. Cookies must be allowed for this site.",
			"Vuelve atrás, copia lo que escribiste y recarga la página. Completa el formulario sin autocompletar, espera unos segundos y envíalo de nuevo. Debes permitir las cookies de este sitio.",
		},
	},
	Invalid: {
		Text{"We could not accept that request", "No pudimos aceptar la solicitud"},
		Text{"Something in it is missing, repeated, too large or unreadable.", "Algún dato falta, está repetido, es demasiado grande o no se puede leer."},
		Text{"Go back, check what you entered and send it again.", "Vuelve atrás, revisa lo que escribiste y envíalo de nuevo."},
	},
	Unauthorized: {
		Text{"Please sign in", "Inicia sesión"},
		Text{"This page needs to know who you are. Your session may have ended.", "Esta página necesita saber quién eres. Puede que tu sesión haya terminado."},
		Text{"Sign in and try again.", "Inicia sesión y vuelve a intentarlo."},
	},
	Unavailable: {
		Text{"This is unavailable for a moment", "No está disponible por ahora"},
		Text{"The problem is on our side, and your request did not go through.", "El problema es nuestro y tu solicitud no se ha procesado."},
		later,
	},
	BadGateway: {
		Text{"The site is not answering", "El sitio no responde"},
		Text{
			"The problem is on our side. If you were sending something, check whether it arrived before you repeat it.",
			"El problema es nuestro. Si estabas enviando algo, comprueba si llegó antes de repetirlo.",
		},
		later,
	},
	Challenged: {
		Text{"A quick check is needed", "Hace falta una breve comprobación"},
		Text{"This site asks for a check before it takes this request.", "Este sitio pide una comprobación antes de aceptar esta solicitud."},
		later,
	},
}

var (
	later   = Text{"Please try again in a little while.", "Vuelve a intentarlo dentro de un rato."}
	retryIn = Text{"You can try again in ", "Puedes volver a intentarlo en "}
)

func problemPage(p Problem, l Language) Page {
	w := &words[p.Kind]
	next := w.next.In(l)
	if p.RetryAfter > 0 && p.Kind != Closed && p.Kind != Caught {
		next = retryIn.In(l) + Wait(p.RetryAfter, l) + "."
	}
	body := "<p>" + w.what.In(l) + "</p><p>" + next + "</p>"
	if p.Kind == Invalid && p.Detail != "" {
		body += `<p class="detail" lang="en">` + html.EscapeString(p.Detail) + "</p>"
	}
	return Page{Language: l, Title: w.title.In(l), Body: template.HTML(body)}
}

// units are the words for a wait. Each is used for counts below its limit, and the last for any.
var units = [...]struct {
	seconds, below int64
	one, many      Text
}{
	{1, 60, Text{"second", "segundo"}, Text{"seconds", "segundos"}},
	{60, 120, Text{"minute", "minuto"}, Text{"minutes", "minutos"}},
	{3600, 48, Text{"hour", "hora"}, Text{"hours", "horas"}},
	{86400, 1 << 62, Text{"day", "día"}, Text{"days", "días"}},
}

// Wait returns a wait in words, as HTML. It rounds up, so whoever waits that
// long has waited enough.
func Wait(wait time.Duration, l Language) string {
	var n int64
	var name Text
	for _, u := range units {
		n, name = (Seconds(wait)+u.seconds-1)/u.seconds, u.many
		if n == 1 {
			name = u.one
		}
		if n < u.below {
			break
		}
	}
	return `<strong class="wait">` + strconv.FormatInt(n, 10) + " " + name.In(l) + "</strong>"
}
