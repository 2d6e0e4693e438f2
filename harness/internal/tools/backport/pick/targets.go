package pick

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/tools/backport/git"
)

// Target is a branch, or any other revision, to pick onto.
type Target struct {
	Name, Commit string
	// Warning says why it may not be the commit that the user means.
	Warning string
}

// Targets resolves the values of --onto, each a revision or a pattern of branch names.
func (p *Picker) Targets(ctx context.Context, values []string) ([]Target, error) {
	var targets []Target
	for _, value := range p.splitLists(ctx, values) {
		names, err := p.expand(value)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if slices.ContainsFunc(targets, func(t Target) bool { return t.Name == name }) {
				continue
			}
			target, err := p.Target(ctx, name)
			if err != nil {
				return nil, err
			}
			targets = append(targets, target)
		}
	}
	return targets, nil
}

// Target resolves one name. A local branch that is only behind its remote stands for the remote's.
func (p *Picker) Target(ctx context.Context, name string) (target Target, err error) {
	target.Name = name
	if target.Commit, err = p.resolve(ctx, name); err != nil {
		return target, err
	}
	named := p.branchesNamed(name)
	remotes := where(named, func(b git.Branch) bool { return b.Remote != "" })
	if len(remotes) > 0 && len(remotes) < len(named) {
		upstream, known, err := p.upstream(ctx, remotes)
		if err != nil {
			return target, err
		}
		if known && upstream.Commit != target.Commit {
			return p.againstUpstream(ctx, target, upstream)
		}
	}
	target.Warning, err = p.staleness(ctx, target)
	return target, err
}

// upstream returns the remote's branch that a local one follows. Any other may be someone's fork.
func (p *Picker) upstream(ctx context.Context, remotes []git.Branch) (_ git.Branch, known bool, _ error) {
	for _, key := range []string{"checkout.defaultRemote", "branch." + remotes[0].Name + ".remote"} {
		remote, err := p.repository.Setting(ctx, key)
		if err != nil {
			return git.Branch{}, false, err
		}
		if i := slices.IndexFunc(remotes, func(b git.Branch) bool { return b.Remote == remote }); i >= 0 {
			return remotes[i], true, nil
		}
	}
	return remotes[0], !slices.ContainsFunc(remotes, func(b git.Branch) bool { return b.Commit != remotes[0].Commit }), nil
}

func (p *Picker) againstUpstream(ctx context.Context, local Target, upstream git.Branch) (Target, error) {
	counts, err := p.scratch.List(ctx, "--left-right", "--count", local.Commit+"..."+upstream.Commit)
	if err != nil {
		return local, err
	}
	switch ahead, behind, remote := counts[0], counts[1], upstream.Remote+"/"+upstream.Name; {
	case ahead == "0":
		local.Commit = upstream.Commit
		local.Warning = fmt.Sprintf("the local %s is behind %s, so %[2]s was used; for the local branch, write heads/%[1]s", local.Name, remote)
	case behind == "0":
		local.Warning = fmt.Sprintf("the local %s was used, which is %s ahead of %s", local.Name, ahead, remote)
	default:
		local.Warning = fmt.Sprintf("the local %s was used, which is %s ahead of %s and %s behind", local.Name, ahead, remote, behind)
	}
	return local, nil
}

// splitLists splits values at commas and white space, but for those that are a revision as they are.
func (p *Picker) splitLists(ctx context.Context, values []string) (all []string) {
	for _, value := range values {
		parts := strings.FieldsFunc(value, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
		if len(parts) == 0 || parts[0] == value || strings.HasPrefix(value, ":") || strings.Contains(value, "{") {
			parts = []string{value}
		} else if _, err := p.resolve(ctx, value); err == nil {
			parts = []string{value}
		}
		all = append(all, parts...)
	}
	return all
}

var digits = regexp.MustCompile(`\d+`)

// RefuseBranches asks what was meant by revisions that follow --onto and look like further targets:
// branches with a name like a target's or, if other revisions came before --onto, any branches.
func (p *Picker) RefuseBranches(revisions []string, othersBefore bool, targets []Target) error {
	for _, revision := range revisions {
		stem := func(name string) string { return digits.ReplaceAllString(path.Base(name), "0") }
		alike := digits.MatchString(revision) && slices.ContainsFunc(targets, func(t Target) bool { return stem(t.Name) == stem(revision) })
		isBranch := slices.ContainsFunc(p.branches, func(b git.Branch) bool { return b.Name == revision || b.Remote+"/"+b.Name == revision })
		if isBranch && (alike || othersBefore) {
			return fault.Usage("the branch %s comes after --onto, so it could be a second target or a commit to pick", revision).
				WithFix("To pick onto it too, write --onto %s. To pick its last commit, put it before --onto.", shellWord(targets[len(targets)-1].Name+","+revision))
		}
	}
	return nil
}

var plainWord = regexp.MustCompile(`^[\w./,-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// expand returns the branches that a pattern matches. Any other value stands for itself.
func (p *Picker) expand(value string) ([]string, error) {
	if !strings.ContainsAny(value, "*?[") || strings.ContainsAny(value, ":{") {
		return []string{value}, nil
	}
	if _, err := path.Match(value, ""); err != nil {
		return nil, fault.Usage("--onto %q: %w", value, err)
	}
	var names []string
	for _, branch := range p.branches {
		for _, name := range []string{branch.Name, path.Join(branch.Remote, branch.Name)} {
			if matched, _ := path.Match(value, name); matched {
				names = append(names, name)
				break
			}
		}
	}
	if len(names) == 0 {
		return nil, p.notFound("no branch matches %q", value)
	}
	return names, nil
}

// resolve returns the commit of a revision, which may start with a branch that only a remote has.
func (p *Picker) resolve(ctx context.Context, revision string) (string, error) {
	name, suffix := revision, ""
	if i := strings.IndexAny(revision, "^~"); i >= 0 {
		name, suffix = revision[:i], revision[i:]
	}
	named := p.branchesNamed(name)
	full := revision
	if len(named) > 0 && named[0].Remote == "" {
		// Git would prefer a tag of the same name.
		full = named[0].Commit + suffix
	}
	commit, err := p.repository.Commit(ctx, full)
	if err == nil && commit == "" && len(named) > 0 && named[0].Remote != "" {
		var branch git.Branch
		if branch, err = p.chooseRemote(ctx, named); err == nil {
			commit, err = p.repository.Commit(ctx, branch.Commit+suffix)
		}
	}
	if err == nil && commit == "" {
		return "", p.notFound("unknown revision %q", revision)
	}
	return commit, err
}

// branchesNamed returns the local branch first, if there is one.
func (p *Picker) branchesNamed(name string) []git.Branch {
	return slices.DeleteFunc(slices.Clone(p.branches), func(b git.Branch) bool { return b.Name != name })
}

// chooseRemote settles a name that several remotes have, as git switch does.
func (p *Picker) chooseRemote(ctx context.Context, branches []git.Branch) (git.Branch, error) {
	first := branches[0]
	other := slices.IndexFunc(branches, func(b git.Branch) bool { return b.Commit != first.Commit })
	if other < 0 {
		return first, nil
	}
	preferred, err := p.repository.Setting(ctx, "checkout.defaultRemote")
	if err != nil {
		return first, err
	}
	if i := slices.IndexFunc(branches, func(b git.Branch) bool { return b.Remote == preferred }); i >= 0 {
		return branches[i], nil
	}
	return first, fault.Usage("%s differs between the remotes %s and %s", first.Name, first.Remote, branches[other].Remote).
		WithFix("Name the remote, as in %s/%s, or set checkout.defaultRemote.", branches[other].Remote, first.Name)
}

// staleness describes a target that lacks commits of a remote's branch of the same name.
func (p *Picker) staleness(ctx context.Context, target Target) (string, error) {
	for _, branch := range p.branchesNamed(target.Name) {
		newer, err := p.scratch.List(ctx, "--max-count=1", branch.Commit, "^"+target.Commit)
		if err != nil {
			return "", err
		}
		if len(newer) > 0 {
			return fmt.Sprintf("%s is behind %s/%[1]s", target.Name, branch.Remote), nil
		}
	}
	return "", nil
}
