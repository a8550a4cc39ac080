package human

import "github.com/aforo-go/aforo/internal/answer"

// The words of the check's page.
var (
	checkTitle = answer.Text{English: "A quick check", Spanish: "Una breve comprobación"}

	introReload = answer.Text{
		English: "This helps keep automated traffic off the site. It takes a few seconds, and then the page opens by itself.",
		Spanish: "Así protegemos el sitio del tráfico automático. Tarda unos segundos y luego la página se abre sola.",
	}
	introAsk = answer.Text{
		English: "This helps keep automated traffic off the site. It takes a few seconds.",
		Spanish: "Así protegemos el sitio del tráfico automático. Tarda unos segundos.",
	}
	introSubmit = answer.Text{
		English: "This helps keep automated traffic off the site. It takes a few seconds, and then we send your form. You do not need to type anything again.",
		Spanish: "Así protegemos el sitio del tráfico automático. Tarda unos segundos y luego enviamos tu formulario. No tienes que volver a escribir nada.",
	}
	introBack = answer.Text{
		English: "This helps keep automated traffic off the site. It takes a few seconds. Your form has not been sent yet.",
		Spanish: "Así protegemos el sitio del tráfico automático. Tarda unos segundos. Tu formulario aún no se ha enviado.",
	}
	passed = answer.Text{English: "Thank you. One moment…", Spanish: "Gracias. Un instante…"}
	ask    = answer.Text{
		English: "The check is done. Another site sent you here: continue if you meant to open this page.",
		Spanish: "La comprobación terminó. Llegaste desde otro sitio: continúa si querías abrir esta página.",
	}
	goBack = answer.Text{
		English: "The check is done, but <strong>your form has not been sent</strong>. Go back and send it again. If it had files, check that they are still attached.",
		Spanish: "La comprobación terminó, pero <strong>tu formulario no se ha enviado</strong>. Vuelve atrás y envíalo de nuevo. Si tenía archivos, revisa que sigan adjuntos.",
	}

	noScript = answer.Text{
		English: "This check needs JavaScript. Turn it on for this site and reload the page.",
		Spanish: "Esta comprobación necesita JavaScript. Actívalo para este sitio y recarga la página.",
	}
	insecure = answer.Text{
		English: "This check needs a secure connection. Open the site with https:// at the start of its address, or tell the people who run it.",
		Spanish: "Esta comprobación necesita una conexión segura. Abre el sitio con https:// al principio de la dirección, o avisa a sus responsables.",
	}
	noCookies = answer.Text{
		English: "Your browser did not keep the cookie that shows you passed. Allow cookies for this site and try again.",
		Spanish: "Tu navegador no guardó la cookie que acredita la comprobación. Permite las cookies de este sitio y vuelve a intentarlo.",
	}
	failed = answer.Text{
		English: "The check did not finish. Make sure that you are online and try again.",
		Spanish: "La comprobación no terminó. Revisa tu conexión y vuelve a intentarlo.",
	}
	orWait = answer.Text{English: "Or come back in ", Spanish: "O regresa dentro de "}

	retryButton    = answer.Text{English: "Try again", Spanish: "Reintentar"}
	continueButton = answer.Text{English: "Continue", Spanish: "Continuar"}
	backButton     = answer.Text{English: "Go back", Spanish: "Volver atrás"}
)
