package forge

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

var closingTexts = map[string][]int{
	"Fixes #1":                        {1},
	"CLOSED: #2, resolve #1, fix #2.": {1, 2},
	"fixes #1, #2":                    {1},
	"Resolves GH-4":                   {4},
	"closes acme/widgets#5 and closes acme/other#6":               {5},
	"Fixed https://github.com/Acme/Widgets/issues/7#issuecomment": {7},
	"See #1. It prefixes #2, fixes #3x and is fixing #4":          nil,
	"<!-- Write: Fixes #123 -->\r\nFixes #8":                      {8},
	"`fixes #1` and\n```\nfixes #2\n```\nfixes #3":                {3},
	"a stray ` mark\nfixes #9":                                    {9},
	"<!-- never closed, fixes #1":                                 nil,
	"fixes #0, fixes #99999999999999999999":                       nil,
}

func TestClosedBy(t *testing.T) {
	for text, want := range closingTexts {
		require.Equal(t, want, closedBy(text, widgets), text)
	}
}

func FuzzClosedBy(f *testing.F) {
	for text := range closingTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		numbers := closedBy("Fixes #77\n"+text, widgets)
		require.Contains(t, numbers, 77)
		require.True(t, slices.IsSorted(numbers))
		require.Positive(t, numbers[0])
	})
}
