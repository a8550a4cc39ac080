package openapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/aforo-go/aforo/internal/policytext"
)

// maxBytes bounds a description together with the files that it refers to.
const maxBytes = 64 << 20

var errNotDescription = errors.New(`it has no "openapi" or "swagger" field; give an OpenAPI 3 or Swagger 2 file`)

// Read returns the operations and webhooks of an OpenAPI 3 or Swagger 2 file,
// in order of path. A $ref may name a JSON or YAML file in the same folder or
// below it, and nothing else.
func Read(file string) ([]Operation, error) {
	if strings.Contains(file, "://") {
		return nil, fmt.Errorf("%s is a URL, and aforo fetches nothing; save the description and give the file's name", policytext.Line(file))
	}
	doc, err := load(file)
	if err != nil {
		return nil, fmt.Errorf("reading the API description %s: %s", file, policytext.Line(err.Error()))
	}
	return operations(doc), nil
}

func load(file string) (doc *openapi3.T, err error) {
	// The library assumes in places that a description is well formed.
	defer func() {
		if recover() != nil {
			err = errors.New("it is malformed; look for an empty entry, or run it through an OpenAPI validator")
		}
	}()
	files := &folder{dir: filepath.Dir(file), left: maxBytes, cache: map[string][]byte{}}
	tree, err := files.read(os.Open(file))
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(tree)
	if err != nil {
		return nil, err
	}
	loader := openapi3.NewLoader()
	loader.ReadFromURIFunc = files.readRef
	location := &url.URL{Path: filepath.Base(file)}
	switch {
	case tree["swagger"] != nil:
		var old openapi2.T
		if err := json.Unmarshal(data, &old); err != nil {
			return nil, err
		}
		return openapi2conv.ToV3WithLoader(&old, loader, location)
	case tree["openapi"] != nil:
		if err := json.Unmarshal(data, &doc); err != nil {
			return nil, err
		}
		return doc, loader.ResolveRefsIn(doc, location)
	}
	return nil, errNotDescription
}

// folder reads the files of one description.
type folder struct {
	dir   string
	left  int64
	cache map[string][]byte
}

func (f *folder) read(file *os.File, err error) (map[string]any, error) {
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text := transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	data, err := io.ReadAll(io.LimitReader(text, f.left+1))
	if f.left -= int64(len(data)); f.left < 0 {
		return nil, fmt.Errorf("it is larger than %d MiB", maxBytes>>20)
	}
	if err != nil {
		return nil, err
	}
	return tidy(data)
}

func (f *folder) readRef(_ *openapi3.Loader, ref *url.URL) ([]byte, error) {
	described := slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(path.Ext(ref.Path)))
	if ref.Scheme != "" || ref.Host != "" || !filepath.IsLocal(ref.Path) || !described {
		return nil, fmt.Errorf("the $ref %q is not a JSON or YAML file in the description's folder; bundle the description into one file", ref)
	}
	if f.cache[ref.Path] == nil {
		tree, err := f.read(os.OpenInRoot(f.dir, ref.Path))
		if err == nil {
			f.cache[ref.Path], err = json.Marshal(tree)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", ref.Path, err)
		}
	}
	return f.cache[ref.Path], nil
}
