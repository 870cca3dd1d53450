package profile

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/crucible-dev/crucible/internal/schema"
)

var update = flag.Bool("update", false, "rewrite the generated part of docs/profile.md")

const generatedMark = "<!-- Generated from schema.cue by: go test ./gitstate/profile -run Reference -update -->\n"

func TestTheReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/profile.md"
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	intro, _, found := strings.Cut(string(page), generatedMark)
	require.True(t, found)

	r := reference{seen: map[string]bool{}}
	r.section("Top level", "", schema.Profile())
	r.section("pack.yaml", "pack.yaml: ", schema.Pack())
	want := intro + generatedMark + r.sections.String() + "\n## Types\n\n| Type | Must be |\n|---|---|\n" + r.types.String()
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
		return
	}
	require.Equal(t, want, string(page), "run the command in the page's comment")
}

type reference struct {
	sections, types strings.Builder
	seen            map[string]bool
}

// section has a table of the struct's own values, and then a section for each struct in it.
func (r *reference) section(title, prefix string, s *schema.Shape) {
	fmt.Fprintf(&r.sections, "\n## %s\n\n| Field | Type | Default | Meaning |\n|---|---|---|---|\n", title)
	for _, f := range s.Fields {
		value := f.Computed
		if f.Required {
			value = "required"
		} else if f.Default != nil {
			value = "`" + strings.NewReplacer(`"`, "", ",", ", ", `":`, ": ").Replace(strings.ReplaceAll(string(f.Default.JSON()), `":"`, ": ")) + "`"
		}
		fmt.Fprintf(&r.sections, "| `%s` | %s | %s | %s |\n", f.Label, r.typeName(f.Shape), value, f.Doc)
	}
	for _, f := range s.Fields {
		inner, path := f.Shape, prefix+f.Label
		if f.Elem != nil {
			inner, path = f.Elem, path+map[schema.Kind]string{schema.List: "[]", schema.Map: ".NAME"}[f.Kind]
		}
		if inner.Kind == schema.Struct {
			r.section("`"+path+"`", path+".", inner)
		}
	}
}

func (r *reference) typeName(s *schema.Shape) string {
	switch {
	case s.Kind == schema.List && s.Max != nil:
		return fmt.Sprintf("list of %s, at most %d", r.typeName(s.Elem), *s.Max)
	case s.Kind == schema.List:
		return "list of " + r.typeName(s.Elem)
	case s.Kind == schema.Map:
		return r.typeName(s.Key) + " to " + r.typeName(s.Elem)
	case s.Kind == schema.Struct:
		return "section"
	case s.Enum != nil:
		return "`" + strings.Join(s.Enum, "`, `") + "`"
	case s.Name == "":
		return s.Want
	}
	if !r.seen[s.Name] {
		r.seen[s.Name] = true
		fmt.Fprintf(&r.types, "| %s | %s |\n", s.Name[1:], strings.NewReplacer("*", `\*`, "<", `\<`).Replace(s.Want))
	}
	return s.Name[1:]
}

func TestTheJSONSchemaDescribesEachField(t *testing.T) {
	data, err := JSONSchema()
	require.NoError(t, err)
	require.True(t, json.Valid(data))
	for path, want := range map[string]string{
		"required":                  `["repos","caps","ranker","agent"]`,
		"additionalProperties":      "false",
		"properties.repos.maxItems": "500",
		"properties.caps.properties.issue_usd.[minimum,default]": "[0,40]",
		"properties.repos.items.properties.ci.enum":              `["hold","run"]`,
	} {
		require.JSONEq(t, want, gjson.GetBytes(data, path).Raw, path)
	}
	require.Regexp(t, regexp.MustCompile(gjson.GetBytes(data, "properties.repos.items.properties.name.pattern").Str), "Acme/Widgets")
}
