package policy

// A schema is the part of JSON Schema (draft 7) that describes a shape.
type schema struct {
	Draft       string            `json:"$schema,omitempty"`
	Title       string            `json:"title,omitempty"`
	Description string            `json:"description,omitempty"`
	Type        string            `json:"type,omitempty"`
	Enum        []string          `json:"enum,omitempty"`
	Pattern     string            `json:"pattern,omitempty"`
	Minimum     *int64            `json:"minimum,omitempty"`
	Maximum     int64             `json:"maximum,omitempty"`
	AnyOf       []schema          `json:"anyOf,omitempty"`
	Items       *schema           `json:"items,omitempty"`
	MinItems    int               `json:"minItems,omitempty"`
	Properties  map[string]schema `json:"properties,omitempty"`
	Patterns    map[string]schema `json:"patternProperties,omitempty"`
	// Additional is false, or the schema of the values under other names.
	Additional any `json:"additionalProperties,omitempty"`
}

func anyType(types ...string) schema {
	var s schema
	for _, t := range types {
		s.AnyOf = append(s.AnyOf, schema{Type: t})
	}
	return s
}
