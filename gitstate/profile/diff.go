package profile

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Change is a field that differs between two profiles. Old or New is empty where the field is not set.
type Change struct {
	Field string `json:"field"`
	Old   string `json:"old"`
	New   string `json:"new"`
}

// Diff lists the fields that differ, defaults included. A nil profile has no field set. Repositories are
// matched by name, and one that is added or removed is a single change, of the field repos.
func Diff(old, next *domain.Profile) []Change {
	before, after := tree(old), tree(next)
	return append(diffRepos(before.Get("repos").Array(), after.Get("repos").Array()), diff("", before, after)...)
}

func tree(p *domain.Profile) gjson.Result {
	data, _ := json.Marshal(p) // plain data always encodes
	return gjson.ParseBytes(data)
}

func diffRepos(before, after []gjson.Result) (changes []Change) {
	old := map[string]gjson.Result{}
	for _, repo := range before {
		old[repo.Get("name").Str] = repo
	}
	for _, repo := range after {
		name := repo.Get("name").Str
		if was, ok := old[name]; ok {
			changes = append(changes, diff("repos["+name+"].", was, repo)...)
		} else {
			changes = append(changes, Change{Field: "repos", New: name})
		}
		delete(old, name)
	}
	for _, name := range slices.Sorted(maps.Keys(old)) {
		changes = append(changes, Change{Field: "repos", Old: name})
	}
	return changes
}

// diff compares two objects, either of which may be absent.
func diff(prefix string, before, after gjson.Result) (changes []Change) {
	if before.Raw == after.Raw {
		return nil
	}
	was, is := before.Map(), after.Map()
	keys := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		switch a, b := was[key], is[key]; {
		case prefix+key == "repos":
		case a.IsObject() || b.IsObject():
			changes = append(changes, diff(prefix+key+".", a, b)...)
		case a.Raw != b.Raw:
			changes = append(changes, Change{prefix + key, a.String(), b.String()})
		}
	}
	return changes
}
