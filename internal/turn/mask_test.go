package turn_test

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/turn"
)

func TestTheCredentialInsideAValueIsMasked(t *testing.T) {
	const key = "k3y/of+twenty=chars1"
	for _, value := range []string{
		key, key + "\n", "machine git.example login bot password " + key, "//registry.example/:_authToken=" + key + "\r\n",
		`{"auths": {"git.example": {"password": "` + key + `"}}}`, "Authorization: Bearer " + key,
	} {
		mask := turn.NewMask(domain.Secret(value))
		require.Equal(t, "at git.example: ********************.", mask.Text("at git.example: "+key+"."), value)
		require.NotContains(t, mask.Text(url.QueryEscape(key)), "twenty", value)
		for _, user := range []string{"a:", "ab:", "abc:"} {
			require.Contains(t, mask.Text(base64.StdEncoding.EncodeToString([]byte(user+key))), strings.Repeat("*", 20), value)
		}
	}
	require.Equal(t, "bot ********", turn.NewMask("https://bot:hunter22@git.example/").Text("bot hunter22"))
	require.True(t, turn.NewMask("", "1", "true").Empty())
}

func FuzzMaskedStream(f *testing.F) {
	f.Add("a secsecret-val secret-valuesecret-value sec", uint8(0))
	f.Add("xsecret-value", uint8(4))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		mask := turn.NewMask("secret-value")
		var out strings.Builder
		w := mask.Writer(&out)
		for chunk := range slices.Chunk([]byte(text), int(size)+1) {
			_, err := w.Write(chunk)
			require.NoError(t, err)
		}
		require.NoError(t, w.Close())
		require.NotContains(t, out.String(), "secret-value")
		require.Len(t, out.String(), len(text))
		require.Equal(t, out.String() != text, w.Found)
	})
}
