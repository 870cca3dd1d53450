package forge

import (
	"fmt"

	"github.com/crucible-dev/crucible/internal/domain"
)

// threadEnd is how much text is kept of each end of a thread. Anyone can make one as long as they
// like, and no prompt has room for even this much.
const threadEnd = 1 << 20

// thread gathers comments in bounded memory.
type thread struct {
	first, last           []domain.Comment
	firstBytes, lastBytes int
	omitted               int
	digest                domain.Digest // of those omitted, so that the content hash still covers them
}

func (t *thread) add(c domain.Comment) {
	if t.firstBytes < threadEnd {
		t.first, t.firstBytes = append(t.first, c), t.firstBytes+len(c.Body)
		return
	}
	t.last, t.lastBytes = append(t.last, c), t.lastBytes+len(c.Body)
	for t.lastBytes-len(t.last[0].Body) >= threadEnd {
		old := t.last[0]
		t.omitted, t.digest = t.omitted+1, domain.DigestOf(fmt.Append(nil, t.digest, " ", old.Author, " ", old.Body))
		t.last, t.lastBytes = t.last[1:], t.lastBytes-len(old.Body)
	}
}

func (t *thread) comments() []domain.Comment {
	if t.omitted == 0 {
		return append(t.first, t.last...)
	}
	gap := domain.Comment{Author: "crucible", Body: fmt.Sprintf("(%d comments are left out here; their digest is %s)", t.omitted, t.digest.Short())}
	return append(append(t.first, gap), t.last...)
}
