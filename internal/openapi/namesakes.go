package openapi

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// catalogue holds a description's named schemas.
type catalogue struct {
	names  []string // sorted
	byName openapi3.Schemas
	sorted map[*openapi3.Schema]properties // of any schema, named or not
}

func newCatalogue(doc *openapi3.T) *catalogue {
	c := &catalogue{sorted: map[*openapi3.Schema]properties{}}
	if doc.Components != nil {
		c.names, c.byName = slices.Sorted(maps.Keys(doc.Components.Schemas)), doc.Components.Schemas
	}
	return c
}

// Namesakes returns the fields of the schemas that are named like the body's, as
// loginWithPassword is like loginBody. Swagger 2 cannot say that a body has one of
// several shapes, so they may be all that is left of them. They are only a hint.
func (op *Operation) Namesakes() []Field {
	const most = 32
	for _, mediaType := range slices.Sorted(maps.Keys(op.content())) {
		media := op.content()[mediaType]
		if media == nil || media.Schema == nil {
			continue
		}
		stem, ok := strings.CutSuffix(path.Base(media.Schema.Ref), "Body")
		if !ok || stem == "" {
			continue
		}
		first, _ := slices.BinarySearch(op.schemas.names, stem)
		var shapes [][]Field
		w := walk{catalogue: op.schemas, left: maxSchemas}
		for _, name := range op.schemas.names[first:min(first+most, len(op.schemas.names))] {
			if strings.HasPrefix(name, stem) {
				shapes = append(shapes, w.object("body", op.schemas.byName[name], nil))
			}
		}
		return either(shapes)
	}
	return nil
}
