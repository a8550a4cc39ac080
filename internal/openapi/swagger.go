package openapi

import (
	"encoding/json"
	"regexp"

	"github.com/getkin/kin-openapi/openapi2"
	"go.yaml.in/yaml/v4"
)

// swaggerField spares most OpenAPI 3 files a second parse.
var swaggerField = regexp.MustCompile(`swagger["']?\s*:\s*["']?2`)

// decodeSwagger reads JSON or YAML into the library's Swagger types, which know only JSON.
func decodeSwagger(data []byte, doc *openapi2.T) error {
	if !json.Valid(data) {
		var root yaml.Node
		if err := yaml.Unmarshal(data, &root); err != nil {
			return err
		}
		retag(&root)
		var tree any
		if err := root.Decode(&tree); err != nil {
			return err
		}
		var err error
		if data, err = json.Marshal(tree); err != nil {
			return err
		}
	}
	return json.Unmarshal(data, doc)
}

// retag makes text of what people leave unquoted: statuses as keys, and versions.
func retag(n *yaml.Node) {
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && child.Kind == yaml.ScalarNode {
			name := n.Content[i-i%2].Value
			if i%2 == 0 && name != "<<" || name == "swagger" || name == "version" {
				child.Tag = "!!str"
			}
		}
		retag(child)
	}
}
