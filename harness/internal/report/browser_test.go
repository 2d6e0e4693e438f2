package report

import (
	"context"
	"encoding/json"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// inspector shows the report at the width of a phone, and writes down what the browser made of it.
const inspector = `<!DOCTYPE html><link rel="icon" href="data:,"><output></output>
<script>
function inspect(frame) {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  all("details").forEach(details => details.open = true);
  document.querySelector("output").textContent = JSON.stringify({
    Headings: all("h2").sort((a, b) => a.getBoundingClientRect().top - b.getBoundingClientRect().top).map(h => h.textContent),
    Logs: all("pre.log").map(log => log.innerText),
    Foreign: all("script, img, iframe, link, body style").map(element => element.outerHTML),
    Fetched: frame.contentWindow.performance.getEntriesByType("resource").map(entry => entry.name),
    BrokenLinks: all("a[href^='#']").filter(a => !page.getElementById(a.hash.slice(1))).map(a => a.hash),
    Overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    CurveIsDrawn: all(".plot path").some(path => path.getBoundingClientRect().width > 200),
  });
}
</script>
<iframe src="/report.html" width="360" height="700" onload="inspect(this)"></iframe>`

type inspection struct {
	Headings, Logs, Foreign, Fetched, BrokenLinks []string
	Overflow                                      int
	CurveIsDrawn                                  bool
}

func TestThePageInABrowser(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("needs Chromium")
	}
	const markup = `</span></pre></details>"'><img src=/image><script src=/script></script><style>@import "/style";</style> &lt; <!--`
	dir, r := t.TempDir(), reportOf(markup+strings.Repeat("unbroken", 30), 1)
	r.Specs[0].Artifacts = "suites/s"
	writeFiles(t, dir, map[string]string{"suites/s/<img src=name>.log": markup + "\n\x1b[31mred\x1b[0m\x00"})

	// Without its policy, the page has to be harmless by itself.
	policy := regexp.MustCompile(`<meta http-equiv="Content-Security-Policy" content="default-src 'none';.*`)
	page := pageIn(t, dir, r)
	if !policy.MatchString(page) {
		t.Error("the page does not forbid outside resources")
	}
	pages := map[string]string{"/": inspector, "/report.html": policy.ReplaceAllString(page, "")}
	var mu sync.Mutex
	var requests []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		requests = append(requests, request.URL.Path)
		_, _ = io.WriteString(w, pages[request.URL.Path])
	}))
	defer server.Close()

	dom := openInBrowser(t, server.URL)
	_, output, _ := strings.Cut(dom, "<output>")
	output, _, _ = strings.Cut(output, "</output>")
	var got inspection
	if err := json.Unmarshal([]byte(html.UnescapeString(output)), &got); err != nil {
		t.Fatalf("%v in:\n%s", err, dom)
	}
	want := inspection{
		Headings: []string{
			"Failures", "Diagnosis", "Stages", "Specs", "Kinds and rules: " + r.Specs[0].Suite, "Known gaps", "Closed gaps",
			"Bytes sent and saved", "Loss curves", "Coverage", "Images", "Stand-ins", "Tunings",
		},
		Logs: []string{markup + "\nred\\x00"}, Foreign: []string{}, Fetched: []string{}, BrokenLinks: []string{}, CurveIsDrawn: true,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	mu.Lock()
	defer mu.Unlock()
	if !slices.Equal(requests, []string{"/", "/report.html"}) {
		t.Errorf("the browser asked for %q", requests)
	}
}

// openInBrowser returns the DOM of a page on loopback, once it has loaded.
func openInBrowser(t *testing.T, url string) string {
	t.Helper()
	names := []string{"chromium", "chromium-browser", "google-chrome"}
	found := slices.IndexFunc(names, func(name string) bool { _, err := exec.LookPath(name); return err == nil })
	if found < 0 {
		t.Fatalf("none of %q is on PATH; scripts/ensure-test-tools.sh installs one", names)
	}
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=" + t.TempDir(), "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var stderr strings.Builder
	browser := exec.CommandContext(ctx, names[found], append(args, url)...)
	browser.Stderr, browser.WaitDelay = &stderr, 10*time.Second
	dom, err := browser.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", names[found], err, stderr.String())
	}
	return string(dom)
}
