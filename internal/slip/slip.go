// Package slip finds the word that someone meant to type.
package slip

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxWord bounds the work: nothing longer, in bytes, is a slip for a name.
const maxWord = 512

// Closest returns the choice that word is most likely a slip for, or "".
func Closest(word string, choices []string) string {
	if len(word) > maxWord {
		return ""
	}
	plain := strings.NewReplacer("_", "", "-", "", " ", "")
	word = plain.Replace(strings.ToLower(word))
	best, least := "", min(2, (len(word)+1)/3)+1
	for _, choice := range choices {
		if d := edits(word, plain.Replace(strings.ToLower(choice))); d < least {
			best, least = choice, d
		}
	}
	return best
}

// edits counts the edits between two words. Swapping two letters is one.
func edits(a, b string) int {
	d := levenshtein.ComputeDistance(a, b)
	if d == 2 && slices.Equal(slices.Sorted(slices.Values([]rune(a))), slices.Sorted(slices.Values([]rune(b)))) {
		return 1
	}
	return d
}
