package profile

import (
	"encoding/json"

	"github.com/crucible-dev/crucible/internal/schema"
)

// jsonSchema is the part of JSON Schema draft 7 that editors complete from.
type jsonSchema struct {
	Dialect     string                 `json:"$schema,omitempty"`
	Title       string                 `json:"title,omitempty"`
	Description string                 `json:"description,omitempty"`
	Type        []schema.Kind          `json:"type,omitempty"`
	Default     json.RawMessage        `json:"default,omitempty"`
	Enum        []string               `json:"enum,omitempty"`
	Pattern     string                 `json:"pattern,omitempty"`
	Minimum     *int64                 `json:"minimum,omitempty"`
	Maximum     *int64                 `json:"maximum,omitempty"`
	MinItems    *int64                 `json:"minItems,omitempty"`
	MaxItems    *int64                 `json:"maxItems,omitempty"`
	Items       *jsonSchema            `json:"items,omitempty"`
	Required    []string               `json:"required,omitempty"`
	Properties  map[string]*jsonSchema `json:"properties,omitempty"`
	Values      map[string]*jsonSchema `json:"patternProperties,omitempty"`
	Open        *bool                  `json:"additionalProperties,omitempty"`
}

// JSONSchema describes profiles to editors. It leaves out the rules that span fields.
func JSONSchema() ([]byte, error) {
	root := describe(schema.Profile())
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", "Crucible profile"
	root.Properties["$schema"] = &jsonSchema{Type: []schema.Kind{schema.String}}
	data, err := json.MarshalIndent(root, "", "  ")
	return append(data, '\n'), err
}

func describe(s *schema.Shape) *jsonSchema {
	out := &jsonSchema{Type: []schema.Kind{s.Kind}, Enum: s.Enum, Pattern: s.Pattern}
	switch s.Kind {
	case schema.List:
		out.Items, out.MinItems, out.MaxItems = describe(s.Elem), s.Min, s.Max
	case schema.Map:
		out.Type, out.Values = []schema.Kind{schema.Struct}, map[string]*jsonSchema{"": describe(s.Elem)}
	case schema.Struct:
		out.Properties, out.Open = map[string]*jsonSchema{}, new(false)
		for _, f := range s.Fields {
			field := describe(f.Shape)
			if field.Description = f.Doc; f.Computed != "" {
				field.Description += " Default: " + f.Computed + "."
			}
			if f.Default != nil {
				field.Default = f.Default.JSON()
			}
			if out.Properties[f.Label] = field; f.Required {
				out.Required = append(out.Required, f.Label)
			}
		}
	case schema.String:
		if s.Name == "#String" || s.Name == "#Quantity" { // as in `CGO_ENABLED: 0` and `cpu: 2`
			out.Type = append(out.Type, schema.Number, schema.Bool)
		}
	default:
		out.Minimum, out.Maximum = s.Min, s.Max
	}
	return out
}
