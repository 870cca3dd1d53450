package location

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Repo{
		"https://git.example/a/c.git":                       {"https://git.example/a/c.git", "https", "", ""},
		"https://git.example/a/c.git//ops/x/?ref=team/live": {"https://git.example/a/c.git", "https", "ops/x", "team/live"},
		"git@git.example:a/c.git//ops":                      {"git@git.example:a/c.git", "ssh", "ops", ""},
		"ssh://git@git.example:2222/a/c?ref=refs/heads/b":   {"ssh://git@git.example:2222/a/c", "ssh", "", "b"},
		"file:///srv/c.git//ops":                            {"file:///srv/c.git", "file", "ops", ""},
		"../config//ops?ref=live":                           {"../config//ops", "", "", "live"},
		"what?":                                             {"what?", "", "", ""},
	} {
		got, err := Parse(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got)
	}
	for text, want := range map[string]string{
		"https://hunter2@git.example/c":       "credentials",
		"ssh://git:hunter2@git.example/c":     "credentials",
		"https://git.example/c?token=hunter2": "only in ?ref=",
		"https://git.example/c//../up":        "outside the repository",
		"http://git.example/c":                "unencrypted",
		"http://172.32.0.1/c":                 "unencrypted",
		"git://git.example/c":                 "is not a URL",
	} {
		_, err := Parse(text)
		require.ErrorContains(t, err, want, text)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
