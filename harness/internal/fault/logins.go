package fault

import (
	"regexp"
	"strings"
)

// login matches the user and password of a web address or a proxy, which may be written with no scheme.
// A slash belongs to a password only if what precedes it cannot be a port.
var login = regexp.MustCompile(`((?:https?|socks5h?)://|(?i:_proxy)=)(?:[^/\s"]+|[^/\s":\[]+:\d*[^\d/\s"][^\s"]*)@`)

// WithoutLogins takes the user and password out of each URL in a text. A user's name may be a token.
func WithoutLogins(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	return login.ReplaceAllString(text, "${1}(omitted)@")
}
