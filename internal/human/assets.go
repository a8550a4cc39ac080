package human

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/aforo-go/aforo/internal/answer"
)

//go:embed assets
var embedded embed.FS

type asset struct {
	contentType   string
	version       string
	plain, packed []byte
}

var contentTypes = map[string]string{
	".js":  "text/javascript; charset=utf-8",
	".css": "text/css; charset=utf-8",
	".txt": "text/plain; charset=utf-8",
}

// assets returns our files by their path under Prefix. Reading embedded files
// and writing to memory cannot fail.
var assets = sync.OnceValue(func() map[string]asset {
	all := map[string]asset{}
	_ = fs.WalkDir(embedded, "assets", func(name string, _ fs.DirEntry, _ error) error {
		contentType, served := contentTypes[path.Ext(name)]
		if !served {
			return nil
		}
		plain, _ := embedded.ReadFile(name)
		var packed bytes.Buffer
		z := gzip.NewWriter(&packed)
		_, _ = z.Write(plain)
		_ = z.Close()
		sum := sha256.Sum256(plain)
		all[strings.TrimPrefix(name, "assets/")] = asset{contentType, hex.EncodeToString(sum[:6]), plain, packed.Bytes()}
		return nil
	})
	return all
})

// assetURL returns an address that changes when the file does.
func assetURL(name string) string { return Prefix + name + "?v=" + assets()[name].version }

func serveAsset(w http.ResponseWriter, r *http.Request, name string) {
	a, ok := assets()[name]
	if !ok {
		answer.Write(w, r, invalid(http.StatusNotFound, "There is nothing at this address.").Problem)
		return
	}
	h := w.Header()
	h.Set("Content-Type", a.contentType)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Etag", `W/"`+a.version+`"`)
	h.Add("Vary", "Accept-Encoding")
	h.Set("Cache-Control", "public, max-age=3600")
	if r.URL.RawQuery == "v="+a.version {
		h.Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	body := a.plain
	if acceptsGzip(r) {
		h.Set("Content-Encoding", "gzip")
		body = a.packed
	}
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
}

func acceptsGzip(r *http.Request) bool {
	for item := range strings.SplitSeq(r.Header.Get("Accept-Encoding"), ",") {
		if coding, weight, weighted := strings.Cut(item, ";"); strings.TrimSpace(coding) == "gzip" {
			return !weighted || strings.ContainsAny(weight, "123456789")
		}
	}
	return false
}
