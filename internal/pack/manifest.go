package pack

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/schema"
)

// readManifest fills in p.Manifest from p.Source.
func readManifest(p *domain.Pack) error {
	doc, err := schema.Parse(ManifestFile, p.Source)
	if err != nil {
		return err
	}
	doc.Decode(schema.Pack(), &p.Manifest)
	checkJudge(doc, p.Judge)
	holds := func(name string) bool {
		return slices.ContainsFunc(p.Files, func(f domain.File) bool { return f.Path == name })
	}
	for i, written := range p.Ship {
		at, name := schema.Path("ship").Index(i), path.Clean(written)
		// "A path under files/" can be read with that prefix or without.
		if short, ok := strings.CutPrefix(name, FilesDir+"/"); ok && !holds(name) {
			name = short
		}
		switch p.Ship[i] = name; {
		case IsCIConfig(name):
			doc.Fault(at, "%q is CI configuration, which a fix may not change", written)
		case !holds(name):
			doc.Fault(at, "%q is not a file under %s/", written, FilesDir)
		case slices.Contains(p.Ship[:i], name):
			doc.Fault(at, "%q is listed twice", written)
		}
	}
	return doc.Err()
}

func checkJudge(doc *schema.Document, j domain.Judge) {
	switch j.Kind {
	case domain.JudgeTest:
		if _, err := regexp.Compile(j.Expect); err != nil {
			doc.Fault("judge.expect", "%v", err)
		} else if j.Expect == "" {
			doc.Fault("judge.expect", "is required for a test: a regular expression that its output matches only when it really ran")
		}
		if j.Direction != "" {
			doc.Fault("judge.direction", "is for a measure only: remove it")
		}
	case domain.JudgeMeasure:
		if j.Direction == "" {
			doc.Fault("judge.direction", "is required for a measure: lower or higher")
		}
		if j.Expect != "" {
			doc.Fault("judge.expect", "is for a test only: remove it")
		}
	}
}

// checkPatch looks at the headers alone. Whether the patch applies is for the selftest to find.
func checkPatch(patch []byte) (faults schema.Faults) {
	fault := func(line int, format string, args ...any) {
		faults = append(faults, schema.NewFault(PatchFile, line, "", format, args...))
	}
	var number int
	var previous string
	var named, changes bool
	for raw := range bytes.Lines(patch) {
		line := strings.TrimRight(string(raw), "\r\n")
		number++
		if name, ok := patchTarget(previous, line); ok {
			named = true
			if problem := pathProblem(name); problem != "" && len(faults) < domain.MaxPackFiles {
				fault(number, "%q %s", name, problem)
			}
		}
		named = named || strings.HasPrefix(line, "diff --git ")
		changes = changes || named && slices.ContainsFunc(
			[]string{"@@ -", "GIT binary patch", "rename to ", "copy to ", "new mode ", "new file mode ", "deleted file mode "},
			func(prefix string) bool { return strings.HasPrefix(line, prefix) })
		previous = line
	}
	if !changes {
		fault(0, "changes nothing: it must be a change that passes the judge, as `git diff` prints it, in UTF-8 and without colour")
	}
	return faults
}

// patchTarget returns the file that a header line says is written.
func patchTarget(previous, line string) (string, bool) {
	for _, header := range []string{"+++ ", "rename to ", "copy to "} {
		name, ok := strings.CutPrefix(line, header)
		if !ok || header == "+++ " && !strings.HasPrefix(previous, "--- ") {
			continue
		}
		name, _, _ = strings.Cut(name, "\t")
		if unquoted, err := strconv.Unquote(name); err == nil {
			name = unquoted
		}
		return strings.TrimPrefix(name, "./"), name != "/dev/null"
	}
	return "", false
}
