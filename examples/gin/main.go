// Gin counts failed logins, and limits an operation by the logged-in account.
//
//	go run .
//	curl -i -d email=user@example.com -d password=wrong localhost:8080/login
//	curl -i --cookie session=s1 localhost:8080/report
package main

import (
	"log"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/aforo-go/aforo"
)

func main() {
	limiter, err := aforo.Load("aforo.yaml", aforo.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer limiter.Close()
	log.Print(http.ListenAndServe("127.0.0.1:8080", newHandler(limiter)))
}

// These stand for the application's own accounts and sessions.
var (
	passwords = map[string]string{"user@example.com": "example"}
	sessions  = map[string]string{"s1": "user@example.com", "s2": "other@example.com"}
)

func newHandler(limiter *aforo.Limiter) http.Handler {
	r := gin.New()
	r.POST("/login", login)
	r.GET("/report", identify, byAccount(limiter, "report"), func(c *gin.Context) {
		c.String(http.StatusOK, "the report\n")
	})
	return limiter.Middleware(r) // the engine is an http.Handler, so routes need no adapter
}

// login answers 200 either way, so it tells the limiter which it was.
func login(c *gin.Context) {
	password, ok := passwords[c.PostForm("email")]
	if ok = ok && password == c.PostForm("password"); !ok {
		aforo.Report(c.Request.Context(), aforo.Outcome{Result: aforo.Failed})
	}
	c.JSON(http.StatusOK, gin.H{"ok": ok})
}

func identify(c *gin.Context) {
	session, _ := c.Cookie("session")
	if account, ok := sessions[session]; ok {
		c.Set("account", account)
	} else {
		c.AbortWithStatus(http.StatusUnauthorized)
	}
}

// byAccount asks about a named rule, once identify has found the account.
func byAccount(limiter *aforo.Limiter, rule string) gin.HandlerFunc {
	return func(c *gin.Context) {
		ctx := c.Request.Context()
		d, err := limiter.Allow(ctx, rule, aforo.Key("account", c.GetString("account")))
		switch {
		case err != nil:
			_ = c.AbortWithError(http.StatusInternalServerError, err)
		case !d.Allowed:
			d.ServeHTTP(c.Writer, c.Request)
			c.Abort()
		default:
			defer func() { _ = limiter.Settle(ctx, d.Ticket, aforo.Outcome{Status: c.Writer.Status()}) }()
			d.SetHeaders(c.Writer.Header())
			c.Next()
		}
	}
}
