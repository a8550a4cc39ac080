package openapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/go-openapi/jsonpointer"
	"go.yaml.in/yaml/v4"
)

// Real descriptions are rarely valid throughout, and the library refuses a whole
// file for one slip. So what has no bearing on a policy is dropped before it looks.
var (
	irrelevant = set(`info tags externalDocs summary description example examples links callbacks headers xml discriminator
		deprecated nullable items additionalProperties patternProperties not pattern multipleOf minimum maximum
		exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems uniqueItems encoding flows scopes produces
		minProperties maxProperties contains minContains maxContains prefixItems`)
	// naming holds the fields whose own keys are names that the author chose.
	naming = set(`paths webhooks properties definitions $defs schemas parameters requestBodies securitySchemes
		securityDefinitions security variables content pathItems`)
)

func set(words string) map[string]bool {
	s := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		s[word] = true
	}
	return s
}

// tidy returns a JSON or YAML file as a tree of what bears on a policy.
func tidy(data []byte) (map[string]any, error) {
	var tree map[string]any
	err := json.Unmarshal(data, &tree)
	if _, notJSON := errors.AsType[*json.SyntaxError](err); notJSON {
		var root yaml.Node
		if err := yaml.Unmarshal(data, &root); err != nil {
			return nil, fmt.Errorf("it is neither valid JSON nor valid YAML: %w", err)
		}
		if len(root.Content) == 0 || root.Content[0].Kind != yaml.MappingNode {
			return nil, errNotDescription
		}
		retag(&root)
		// The search for repeated keys takes time by the square of a mapping's size.
		if err := root.Load(&tree, yaml.WithUniqueKeys(false)); err != nil {
			return nil, err
		}
	} else if err != nil {
		return nil, errNotDescription
	}
	prune(tree, false)
	dropDangling(tree, tree)
	return tree, nil
}

// retag makes text of what people leave unquoted: statuses as keys, versions and ports.
func retag(n *yaml.Node) {
	for i, child := range n.Content {
		if child.Kind == yaml.ScalarNode && child.Value != "<<" {
			isKey := n.Kind == yaml.MappingNode && i%2 == 0
			if tag := child.ShortTag(); isKey || tag != "!!bool" && tag != "!!null" {
				child.Tag = "!!str"
			}
		}
		retag(child)
	}
}

// prune drops the irrelevant fields below node. named says that node's keys are the author's.
func prune(node any, named bool) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			prune(item, named && !isParameter(item))
		}
	case map[string]any:
		for key, value := range node {
			_, isFlag := value.(bool)
			text, isText := value.(string)
			switch responses, _ := value.(map[string]any); {
			case value == nil, isFlag && named:
				delete(node, key)
			case named:
				prune(value, false)
			case irrelevant[key], strings.HasPrefix(key, "x-") && !isMap(value):
				delete(node, key)
			case key == "required" && isFlag && !isParameter(node):
				delete(node, key)
			case key == "in" && isText:
				node[key] = location(text)
			case key == "responses":
				for status := range responses {
					responses[status] = map[string]any{}
				}
			default:
				prune(value, naming[key])
			}
		}
	}
}

// location spells the place of a parameter or an API key as the library expects it.
func location(in string) string {
	if strings.EqualFold(in, "formData") {
		return "formData"
	}
	return strings.ToLower(in)
}

func isMap(node any) bool {
	_, ok := node.(map[string]any)
	return ok
}

func isParameter(node any) bool {
	fields, _ := node.(map[string]any)
	return fields["in"] != nil
}

// dropDangling leaves undescribed whatever refers to a part of root that is not there.
func dropDangling(node any, root map[string]any) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			dropDangling(item, root)
		}
	case map[string]any:
		if ref, _ := node["$ref"].(string); strings.HasPrefix(ref, "#") && !resolves(ref[1:], root) {
			delete(node, "$ref")
		}
		for _, value := range node {
			dropDangling(value, root)
		}
	}
}

func resolves(fragment string, root map[string]any) bool {
	fragment, err := url.PathUnescape(fragment)
	if err != nil || strings.Contains(fragment, "/responses/") {
		return false
	}
	pointer, err := jsonpointer.New(fragment)
	if err == nil {
		_, _, err = pointer.Get(root)
	}
	return err == nil
}
