package publish

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
)

const (
	// packsBranch is the orphan branch that packs are offered against.
	packsBranch domain.Branch = "crucible/packs"
	// packStem starts packsBranch and every pack's branch, so that one listing finds them all.
	packStem  = "crucible/pack"
	fixPrefix = "crucible/fix/"
)

// lineage names one revision of an issue's pack, and the fixes made under it.
type lineage struct {
	key  domain.Key
	name domain.TurnName
}

func lineageOf(o domain.Offer) lineage { return lineage{o.Key, o.Name} }

// notInRef matches the dots that a repository's name may have and a branch's may not.
var notInRef = regexp.MustCompile(`^\.|\.\.|\.lock$`)

func packPrefix(repo domain.Repo) string {
	name := repo.Name()
	if notInRef.MatchString(name) {
		name = strings.ReplaceAll(name, ".", ",") // no repository's name has a comma
	}
	return packStem + "/" + repo.Owner() + "/" + name + "/"
}

func (l lineage) packBranch() domain.Branch {
	return domain.Branch(fmt.Sprintf("%s%d-%s", packPrefix(l.key.Repo), l.key.Number, l.name))
}

// fixBranch is the branch of the nth fix, from 1. There is a second when a run is repeated
// under the same pack, after the first one's pull request was closed.
func (l lineage) fixBranch(n int) domain.Branch {
	branch := fmt.Sprintf("%s%d-%s", fixPrefix, l.key.Number, l.name)
	if n > 1 {
		branch += "." + strconv.Itoa(n)
	}
	return domain.Branch(branch)
}

var branchTail = regexp.MustCompile(`^([1-9]\d{0,8})-([a-z0-9-]+)(\.\d+)?$`)

// parseBranch reads a name that packBranch or fixBranch made.
func parseBranch(repo domain.Repo, prefix string, branch domain.Branch) (lineage, bool) {
	tail, ok := strings.CutPrefix(string(branch), prefix)
	match := branchTail.FindStringSubmatch(tail)
	if !ok || match == nil {
		return lineage{}, false
	}
	number, _ := strconv.Atoi(match[1])
	return lineage{domain.Key{Repo: repo, Number: number}, domain.TurnName(match[2])}, true
}

func packsDir(repo domain.Repo) string { return "packs/" + string(repo) }

func packDir(key domain.Key) string { return packsDir(key.Repo) + "/" + strconv.Itoa(key.Number) }

// recordSuffix turns a pack's folder into the file beside it that holds the rest of the offer.
const recordSuffix = ".json"

// packMarker is hidden in a pack's pull request, and says which pack it showed.
func packMarker(digest domain.Digest) string {
	return domain.Marker + "pack " + string(digest) + " -->"
}

// fixMarker is hidden in a fix's pull request, and says which patch opened it.
func fixMarker(patch []byte) string {
	return domain.Marker + "fix " + string(domain.DigestOf(patch)) + " -->"
}
