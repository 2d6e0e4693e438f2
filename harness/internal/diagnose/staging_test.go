package diagnose

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ci/trainyard/harness/internal/report"
)

func TestTheArtifactsHoldNoKnownSecretAtAnyMoment(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var secrets Secrets
		secrets.Give("hunter2")
		to := t.TempDir()
		staging, err := secrets.Stage(to)
		if err != nil {
			t.Fatal(err)
		}
		log, err := os.Create(filepath.Join(staging.Dir, "output.log"))
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = log.Close() }()
		becomes := func(want string) {
			t.Helper()
			for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
				got, _ := os.ReadFile(filepath.Join(to, "output.log"))
				if string(got) == want {
					return
				}
				if strings.Contains(string(got), "hunt") || time.Now().After(deadline) {
					t.Fatalf("the copy holds %q, want %q", got, want)
				}
			}
		}

		_, _ = log.WriteString("log in with hunter2\nor open-sesame\nor hunt")
		becomes("log in with (omitted)\nor open-sesame\n")
		_, _ = log.WriteString("er2\n")
		becomes("log in with (omitted)\nor open-sesame\nor (omitted)\n")
		secrets.LearnSecret(&corev1.Secret{StringData: map[string]string{"password": "open-sesame"}})
		becomes("log in with (omitted)\nor (omitted)\nor (omitted)\n")
		_, _ = log.WriteString("no end of line")
		if err := staging.Close(); err != nil {
			t.Fatal(err)
		}
		becomes("log in with (omitted)\nor (omitted)\nor (omitted)\nno end of line")
		if _, err := os.Stat(staging.Dir); err == nil {
			t.Error("the private folder is left")
		}
	})
}

func TestACopyGoesWithItsFile(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var secrets Secrets
		to := t.TempDir()
		staging, err := secrets.Stage(to)
		if err != nil {
			t.Fatal(err)
		}
		draft := filepath.Join(staging.Dir, "draft")
		if err := os.WriteFile(draft, []byte("open-sesame\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
			if got, _ := os.ReadFile(filepath.Join(to, "draft")); len(got) > 0 {
				break
			} else if time.Now().After(deadline) {
				t.Fatal("the file was not copied")
			}
		}
		if err := os.Rename(draft, filepath.Join(staging.Dir, "junit.xml")); err != nil {
			t.Fatal(err)
		}
		secrets.Give("open-sesame")
		if err := staging.Close(); err != nil {
			t.Fatal(err)
		}
		if got, err := os.ReadFile(filepath.Join(to, "draft")); err == nil {
			t.Errorf("the copy is left, and holds %q", got)
		}
		if got, _ := os.ReadFile(filepath.Join(to, "junit.xml")); string(got) != Omitted+"\n" {
			t.Errorf("the renamed file holds %q", got)
		}
	})
}

func TestASecretIsMaskedAsOtherEncodersQuoteIt(t *testing.T) {
	t.Parallel()
	var secrets Secrets
	secrets.Give(`it's "é" & <b>`)
	for encoder, text := range map[string]string{
		"Go's JSON":                 `it's \"é\" \u0026 \u003cb\u003e`,
		"Python's JSON":             `it's \"\u00e9\" & <b>`,
		"an XML element":            `it's "é" &amp; &lt;b&gt;`,
		"an XML attribute":          `it's &quot;é&quot; &amp; &lt;b&gt;`,
		"XML with named entities":   `it&apos;s &quot;é&quot; &amp; &lt;b&gt;`,
		"a URL's login":             `it%27s%20%22%C3%A9%22%20&%20%3Cb%3E`,
		"a URL, with %20 for a gap": `it%27s%20%22%C3%A9%22%20%26%20%3Cb%3E`,
	} {
		if got := secrets.Scrub(text); got != Omitted {
			t.Errorf("%s: %s is left", encoder, got)
		}
	}
}

func TestTheUsersSecretsAreMaskedInEachForm(t *testing.T) {
	t.Parallel()
	var secrets Secrets
	secrets.Give(`it's "a" <b>`, "abc")
	secrets.Suspect("inside-a-url", "only-a-setting")
	secrets.LearnSecret(&corev1.Secret{Data: map[string][]byte{"url": []byte("postgres://me:inside-a-url@db")}})
	for text, want := range map[string]string{
		`{"password":"it's \"a\" <b>"}`:             `{"password":"(omitted)"}`,
		`value: 'it''s "a" <b>'`:                    `value: '(omitted)'`,
		`<out>it&#39;s &#34;a&#34; &lt;b&gt;</out>`: `<out>(omitted)</out>`,
		`?p=it%27s+%22a%22+%3Cb%3E`:                 `?p=(omitted)`,
		"--set db=inside-a-url,x=only-a-setting":    "--set db=(omitted),x=only-a-setting",
		"value: http://me:pw@proxy":                 "value: http://(omitted)@proxy",
		"abcdef":                                    "abcdef",
	} {
		if got := secrets.Scrub(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestACapturedLogIsKeptIfTheKubeletHasRotatedIt(t *testing.T) {
	t.Parallel()
	pod := crashedPod(corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})
	name := capturedName(containersOf(pod)[0], 1)
	for streamed, kept := range map[string]bool{"the cause, long ago\nsecond try\n": true, "second try\n": false} {
		captured, dir := t.TempDir(), t.TempDir()
		if err := report.SaveFile(filepath.Join(captured, "system", name), strings.NewReader(streamed)); err != nil {
			t.Fatal(err)
		}
		if err := Dump(t.Context(), serveNamespace(t, pod), "system", captured, dir); err != nil {
			t.Fatal(err)
		}
		if got, _ := os.ReadFile(filepath.Join(dir, "logs", name)); (string(got) == streamed) != kept {
			t.Errorf("of the captured %q, the artifacts hold %q", streamed, got)
		}
	}
}
