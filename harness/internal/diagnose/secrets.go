package diagnose

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"html"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube"
)

const (
	// Omitted takes the place of a secret.
	Omitted = "(omitted)"
	// shortestSecret keeps a Secret's values such as "admin" or "true" from being cut out of ordinary
	// text. shortestGiven is the same for what the user gave as a password.
	shortestSecret, shortestGiven = 8, 4
)

var (
	// credential matches a JSON web token, and the secret fields of a kubeconfig or a request.
	credential = regexp.MustCompile(`eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}|(client-key-data"?: *"?|\btoken"?: +"?|Authorization: Bearer )[\w+/=.~-]{16,}`)
	// credentialHints are in all that credential matches, and far quicker to look for.
	credentialHints = []string{"eyJ", "client-key-data", "token", "Bearer"}
	// xmlText escapes the least that the text of an XML element needs.
	xmlText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
)

// Secrets knows the values that must not be saved. Its zero value knows only what credentials
// look like. It is safe for concurrent use.
type Secrets struct {
	mu       sync.Mutex
	values   map[string]bool
	suspects []string
	replacer *strings.Replacer
}

// Give adds values that the user gave as secrets.
func (s *Secrets) Give(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range values {
		s.addForms(value, shortestGiven)
	}
}

// Suspect adds values that are secrets if a Secret that is learnt later holds them.
func (s *Secrets) Suspect(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.suspects = append(s.suspects, values...)
}

// Learn reads the Secrets of a namespace, and the client's own credentials.
func (s *Secrets) Learn(ctx context.Context, c *kube.Client, namespace string) {
	s.learnClient(c)
	if list, err := c.Typed.CoreV1().Secrets(namespace).List(ctx, metav1.ListOptions{}); err == nil {
		for _, secret := range list.Items {
			s.LearnSecret(&secret)
		}
	}
}

func (s *Secrets) learnClient(c *kube.Client) {
	s.add(c.REST.KeyData, c.REST.CertData, []byte(c.REST.BearerToken), []byte(c.REST.Password))
}

// LearnSecret takes the values of one Secret, from a cluster or from a manifest.
func (s *Secrets) LearnSecret(secret *corev1.Secret) {
	for _, value := range secret.StringData {
		s.add([]byte(value))
	}
	for key, value := range secret.Data {
		if secret.Type != corev1.SecretTypeServiceAccountToken || key != corev1.ServiceAccountNamespaceKey {
			s.add(value)
		}
	}
}

func (s *Secrets) add(values ...[]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, data := range values {
		value := string(data)
		s.addForms(value, shortestSecret)
		for _, suspect := range s.suspects {
			if strings.Contains(value, suspect) {
				s.addForms(suspect, shortestSecret)
			}
		}
	}
}

// addForms takes a value in base64, and line by line, since logs are scrubbed by the line. Each line
// is also taken as JSON, YAML, XML and a URL would quote it.
func (s *Secrets) addForms(value string, shortest int) {
	if len(value) < shortest {
		return
	}
	forms := []string{base64.StdEncoding.EncodeToString([]byte(value))}
	lines := strings.Split(strings.TrimSpace(value), "\n")
	if len(lines) > 1 {
		// The short lines of a file, such as "kind: Config", are its structure and occur elsewhere too.
		shortest = 2 * shortestSecret
	}
	for _, line := range lines {
		if line = strings.TrimSpace(line); len(line) >= shortest {
			forms = append(forms, quotings(line)...)
		}
	}
	if s.values == nil {
		s.values = map[string]bool{}
	}
	for _, form := range forms {
		if !s.values[form] {
			s.values[form], s.replacer = true, nil
		}
	}
}

// quotings returns a line as it is, and as the usual encoders write it. They differ in what they escape.
func quotings(line string) []string {
	unquoted := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	inJSON, _ := json.Marshal(line) // A string cannot fail.
	inElement := xmlText.Replace(line)
	inAttribute := strings.ReplaceAll(inElement, `"`, "&quot;")
	inQuery := url.QueryEscape(line)
	return []string{
		line, strings.ReplaceAll(line, "'", "''"),
		unquoted(strconv.Quote(line)), unquoted(strconv.QuoteToASCII(line)), unquoted(string(inJSON)),
		html.EscapeString(line), inElement, inAttribute, strings.ReplaceAll(inAttribute, "'", "&apos;"),
		inQuery, strings.ReplaceAll(inQuery, "+", "%20"), url.User(line).String(),
	}
}

// count grows with each secret that is learnt.
func (s *Secrets) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.values)
}

// Scrub returns text with each secret replaced.
func (s *Secrets) Scrub(text string) string {
	s.mu.Lock()
	if s.replacer == nil {
		var pairs []string
		longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
		for _, value := range slices.SortedFunc(maps.Keys(s.values), longestFirst) {
			pairs = append(pairs, value, Omitted)
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	replacer := s.replacer
	s.mu.Unlock()
	text = fault.WithoutLogins(replacer.Replace(text))
	if !slices.ContainsFunc(credentialHints, func(hint string) bool { return strings.Contains(text, hint) }) {
		return text
	}
	return credential.ReplaceAllString(text, "${1}"+Omitted)
}

// ScrubFault returns a failure with the same blame, and each secret in its texts replaced.
func (s *Secrets) ScrubFault(failure error) error {
	if failure == nil {
		return nil
	}
	explained := fault.Explain(failure)
	// The chain of errors stays unless its text has a secret, so that a caller can tell a cancellation.
	scrubbed := fault.Change("%w", explained)
	if text := s.Scrub(explained.Error()); text != explained.Error() {
		scrubbed = fault.Change("%s", text)
	}
	scrubbed.Blame, scrubbed.Evidence, scrubbed.Fix = explained.Blame, s.Scrub(explained.Evidence), s.Scrub(explained.Fix)
	return scrubbed
}
