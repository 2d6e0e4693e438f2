package diagnose

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/kube"
)

const (
	// Omitted takes the place of a secret.
	Omitted = "(omitted)"
	// shortestSecret keeps values such as "admin" or "true" from being cut out of ordinary text.
	shortestSecret = 8
)

// credential matches a JSON web token, and the secret fields of a kubeconfig or a request.
var credential = regexp.MustCompile(`eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}|(client-key-data"?: *"?|\btoken"?: +"?|Authorization: Bearer )[\w+/=.~-]{16,}`)

// Secrets knows the values that must not be saved. Its zero value knows only what credentials
// look like. It is safe for concurrent use.
type Secrets struct {
	mu       sync.Mutex
	values   map[string]bool
	replacer *strings.Replacer
}

// Learn reads the Secrets of a namespace, and the client's own credentials.
func (s *Secrets) Learn(ctx context.Context, c *kube.Client, namespace string) {
	s.learnClient(c)
	if list, err := c.Typed.CoreV1().Secrets(namespace).List(ctx, metav1.ListOptions{}); err == nil {
		for _, secret := range list.Items {
			s.learnSecret(&secret)
		}
	}
}

func (s *Secrets) learnClient(c *kube.Client) {
	s.add(c.REST.KeyData, c.REST.CertData, []byte(c.REST.BearerToken), []byte(c.REST.Password))
}

func (s *Secrets) learnSecret(secret *corev1.Secret) {
	for key, value := range secret.Data {
		if secret.Type != corev1.SecretTypeServiceAccountToken || key != corev1.ServiceAccountNamespaceKey {
			s.add(value)
		}
	}
}

// add takes each value in base64 and line by line, since logs are scrubbed by the line.
func (s *Secrets) add(values ...[]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = map[string]bool{}
	}
	for _, value := range values {
		if len(value) < shortestSecret {
			continue
		}
		lines := strings.Split(strings.TrimSpace(string(value)), "\n")
		for _, form := range append(lines, base64.StdEncoding.EncodeToString(value)) {
			// The short lines of a file, such as "kind: Config", are its structure and occur elsewhere too.
			form = strings.TrimSpace(form)
			if len(form) >= shortestSecret && (len(lines) == 1 || len(form) >= 2*shortestSecret) && !s.values[form] {
				s.values[form], s.replacer = true, nil
			}
		}
	}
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
	return credential.ReplaceAllString(replacer.Replace(text), "${1}"+Omitted)
}

// ScrubFault returns a failure with the same blame, and each secret in its texts replaced.
func (s *Secrets) ScrubFault(failure error) error {
	explained := fault.Explain(failure)
	scrubbed := fault.Change("%s", s.Scrub(explained.Error()))
	scrubbed.Blame, scrubbed.Evidence, scrubbed.Fix = explained.Blame, s.Scrub(explained.Evidence), s.Scrub(explained.Fix)
	return scrubbed
}

// ScrubFiles rewrites the files under dir that have been written since a time. One that cannot be
// rewritten, as on a full disk, is removed.
func (s *Secrets) ScrubFiles(dir string, since time.Time) (failures error) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			// A file's time comes from a coarser clock.
			if info, statErr := entry.Info(); statErr == nil && info.ModTime().After(since.Add(-2*time.Second)) {
				if err = s.scrubFile(path); err != nil {
					err = errors.Join(err, os.Remove(path))
				}
			}
		}
		failures = errors.Join(failures, err)
		return nil
	})
	return failures
}

func (s *Secrets) scrubFile(path string) error {
	in, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	out, err := os.Create(path + ".scrubbed")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(out.Name()) }()
	reader, writer := bufio.NewReader(in), bufio.NewWriter(out)
	for err == nil {
		var line string
		line, err = reader.ReadString('\n')
		_, _ = writer.WriteString(s.Scrub(line)) // Flush returns the error.
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	if err := errors.Join(err, writer.Flush(), out.Close()); err != nil {
		return err
	}
	return os.Rename(out.Name(), path)
}
