// Package git drives the git program: it reads the user's repository, and makes commits in a scratch
// repository that borrows its objects.
package git

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/git"
)

// oldestVersion is the first whose patch IDs tell binary files and white space apart.
const oldestVersion = "2.39"

var versionNumber = regexp.MustCompile(`\d+\.\d+`)

// Repository is the user's. Only Scratch.Keep writes in it.
type Repository struct {
	git git.Runner
	// Root is the top of the work tree, and Prefix leads from it to the folder that was opened.
	Root, Prefix string
	// Shallow holds the commits at which a shallow clone's history is cut off.
	Shallow []string

	commonDir, objectFormat string
}

// Open finds the repository around dir.
func Open(ctx context.Context, dir string) (*Repository, error) {
	r := &Repository{git: git.In(".")}
	version, err := r.git.Line(ctx, "version")
	if err != nil {
		return nil, err
	}
	if semver.Compare("v"+versionNumber.FindString(version), "v"+oldestVersion) < 0 {
		return nil, fault.Machine("%s is too old", version).WithFix("Install git %s or later.", oldestVersion)
	}
	if r.git.Dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, fault.Usage("there is no repository to pick in: %w", err)
	}
	output, err := r.git.Line(ctx, "rev-parse", "--show-object-format", "--show-prefix", "--path-format=absolute", "--git-common-dir")
	if git.ExitCode(err) != 0 {
		return nil, fault.Usage("git finds no repository in %s", dir).WithEvidence(fault.Explain(err).Evidence).
			WithFix("Run the command in a git clone, or pass the clone's folder with --source.")
	}
	if err != nil {
		return nil, err
	}
	fields := strings.Split(output, "\n")
	if len(fields) != 3 {
		return nil, fault.Usage("the path %q has a line break", dir)
	}
	r.objectFormat, r.Prefix, r.commonDir = fields[0], fields[1], fields[2]
	r.Root = filepath.Join(r.git.Dir, strings.Repeat("../", strings.Count(r.Prefix, "/")))
	shallow, err := os.ReadFile(filepath.Join(r.commonDir, "shallow"))
	if err != nil && !os.IsNotExist(err) {
		return nil, err
	}
	r.Shallow = strings.Fields(string(shallow))
	return r, nil
}

// Commit returns the ID of the commit that a revision names, or "" if it names none.
func (r *Repository) Commit(ctx context.Context, revision string) (string, error) {
	return r.git.Commit(ctx, revision)
}

// Branch is a local branch, or a remote's as it was last fetched.
type Branch struct {
	// Remote is empty for a local branch.
	Remote, Name, Commit string
	// Default marks the branch that the remote's HEAD names.
	Default bool
}

// Branches lists the local branches and then those of the remotes.
func (r *Repository) Branches(ctx context.Context) ([]Branch, error) {
	output, err := r.git.Line(ctx, "for-each-ref", "--sort=version:refname", "--format=%(objectname) %(refname) %(symref)", "refs/heads", "refs/remotes")
	var branches []Branch
	defaults := map[string]bool{}
	for line := range strings.Lines(output) {
		if _, ref, isHead := strings.Cut(strings.TrimSuffix(line, "\n"), "/HEAD "); isHead {
			defaults[ref] = true
		}
	}
	for line := range strings.Lines(output) {
		fields := strings.Split(line, " ")
		commit, ref := fields[0], fields[1]
		branch := Branch{Commit: commit, Name: strings.TrimPrefix(ref, "refs/heads/"), Default: defaults[ref]}
		if rest, ok := strings.CutPrefix(ref, "refs/remotes/"); ok {
			branch.Remote, branch.Name, _ = strings.Cut(rest, "/")
		}
		if branch.Name != "HEAD" && branch.Name != "" {
			branches = append(branches, branch)
		}
	}
	return branches, err
}

// Setting returns a value of the user's git config, or "".
func (r *Repository) Setting(ctx context.Context, key string) (string, error) {
	return r.git.LookUp(ctx, "config", "--get", key)
}

// Partial reports whether the clone was made with a filter, and so may lack objects.
func (r *Repository) Partial(ctx context.Context) bool { return r.git.Partial(ctx) }

// RemoteURLs returns the addresses of the remotes.
func (r *Repository) RemoteURLs(ctx context.Context) (urls []string, _ error) {
	output, err := r.git.LookUp(ctx, "config", "--null", "--get-regexp", `^remote\..*\.url$`)
	for _, setting := range git.SplitNUL(output) {
		_, url, _ := strings.Cut(setting, "\n")
		urls = append(urls, url)
	}
	return urls, err
}
