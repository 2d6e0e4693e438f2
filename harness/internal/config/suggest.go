package config

import (
	"fmt"
	"strings"

	"github.com/agext/levenshtein"
)

// suggest returns a fix for a word that is not among the choices: the nearest one, or else all.
func suggest(word string, choices []string) string {
	if len(choices) == 0 {
		return "None are defined."
	}
	if near := nearest(word, choices); near != "" {
		return fmt.Sprintf("Did you mean %q?", near)
	}
	return fmt.Sprintf("The choices are %.500s.", strings.Join(choices, ", "))
}

// nearest returns the choice that word is probably a typo of, or "".
func nearest(word string, choices []string) string {
	if len(word) > maxKeyBytes {
		return ""
	}
	best, least := "", 2+len(word)/4
	for _, choice := range choices {
		if d := levenshtein.Distance(strings.ToLower(word), strings.ToLower(choice), nil); d < least {
			best, least = choice, d
		}
	}
	return best
}
