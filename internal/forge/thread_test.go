package forge

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
)

func TestALongThreadKeepsItsEndsAndNoticesAnEditBetween(t *testing.T) {
	read := func(edited int) []domain.Comment {
		var kept thread
		for n := range 100 {
			kept.add(domain.Comment{Author: "stranger", Body: fmt.Sprintf("%02d %5t", n, n == edited) + strings.Repeat(".", threadEnd/16)})
		}
		return kept.comments()
	}
	comments := read(-1)
	require.Len(t, comments, 16+1+16)
	require.Regexp(t, "^00 ", comments[0].Body[:9])
	require.Regexp(t, "^99 ", comments[32].Body[:9])
	require.Contains(t, comments[16].Body, "68 comments")
	require.NotEqual(t, comments[16], read(50)[16])
}
