package schema

import (
	"encoding"
	"reflect"
	"strings"
	"testing"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"
	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible"
	"github.com/crucible-dev/crucible/internal/domain"
)

func TestTheSchemaAndTheGoTypesHaveTheSameFields(t *testing.T) {
	sameFields(t, Profile(), reflect.TypeFor[domain.Profile](), "#Profile")
	sameFields(t, Pack(), reflect.TypeFor[domain.Manifest](), "#Pack")
}

func sameFields(t *testing.T, s *Shape, goType reflect.Type, at Path) {
	if goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	kind := map[reflect.Kind]Kind{
		reflect.Struct: Struct, reflect.Map: Map, reflect.Slice: List, reflect.String: String, reflect.Bool: Bool, reflect.Int: Integer, reflect.Int64: Integer,
	}[goType.Kind()]
	if goType == reflect.TypeFor[domain.Money]() {
		kind = Number
	} else if goType.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		kind = String
	}
	require.Equal(t, kind, s.Kind, at)
	require.NotEmpty(t, s.Want, at)
	if s.Elem != nil {
		sameFields(t, s.Elem, goType.Elem(), at+"[]")
	}
	if kind != Struct {
		return
	}
	types, labels := map[string]reflect.Type{}, []string{}
	for _, f := range reflect.VisibleFields(goType) {
		if label, _, _ := strings.Cut(f.Tag.Get("json"), ","); !f.Anonymous {
			types[label], labels = f.Type, append(labels, label)
		}
	}
	// VisibleFields follows Go's rules, under which an embedded Model hides its own field Model.
	if goType == reflect.TypeFor[domain.Agent]() {
		types["model"], labels = reflect.TypeFor[domain.ModelID](), append(labels, "model")
	}
	require.ElementsMatch(t, labels, s.labels(func(Field) bool { return true }), at)
	for _, f := range s.Fields {
		require.NotEmpty(t, f.Doc, at.Field(f.Label))
		sameFields(t, f.Shape, types[f.Label], at.Field(f.Label))
	}
}

func TestTheWalkAgreesWithCUE(t *testing.T) {
	const required = `ranker: {provider: "vertex", model: "m"}, agent: {kind: "codex", provider: "openai", model: "m"}, `
	const repos = `repos: [{name: "a/b"}], `
	root := cuecontext.New().CompileString(crucible.Schema)
	for text, valid := range map[string]bool{
		repos + `caps: daily_usd: 50`:              true,
		repos + `caps: {daily_usd: 7, run_usd: 9}`: true,
		repos + `caps: daily_usd: 0, deploy: {namespace: "n", image: "i", config_url: "u", resources: limits: cpu: "1"}`: true,
		`repos: [{name: "a/b", protect: ["x"], env: A: "", labels: priority: x: -1}], caps: daily_usd: 1`:                true,
		repos + `caps: daily_usd: 1, prices: m: {input: 1, output: 2, long: {above: 9, input: 2, output: 3}}`:            true,
		repos + `caps: daily_usd: -1`:                                false,
		repos + `caps: {daily_usd: 1, other: 1}`:                     false,
		repos + `caps: {}`:                                           false,
		repos + `caps: daily_usd: 1, cadence: config: "soon"`:        false,
		`repos: [], caps: daily_usd: 1`:                              false,
		`repos: [{name: "a/b", env: "a b": ""}], caps: daily_usd: 1`: false,
	} {
		doc, err := Parse("p.cue", []byte(required+text))
		require.NoError(t, err)
		doc.Decode(Profile(), &domain.Profile{})
		unified := root.LookupPath(cue.ParsePath("#Profile")).Unify(cuecontext.New().CompileString(required + text))
		want, err := unified.MarshalJSON()
		require.Equal(t, valid, err == nil && unified.Validate(cue.Concrete(true)) == nil, "%s: %v", text, err)
		require.Equal(t, valid, doc.Err() == nil, "%s: %v", text, doc.Err())
		if valid {
			require.JSONEq(t, string(want), string(doc.value.JSON()))
		}
	}
}
