package plan

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

var (
	imageOrPath = regexp.MustCompile(`\$\((image|path):([^)]*)\)`)
	// switchFlag matches flags of go test and go run that the next argument is not the value of.
	switchFlag = regexp.MustCompile(`=|^--?(v|x|a|race|short|json|failfast|cover|trimpath)$`)
)

// verifySuite checks what listing a suite's specs has not, which for a command is all. It returns
// as doubts what may be there by the time that the command runs, or on the machine that runs it.
func (p *Plan) verifySuite(ctx context.Context, name string) (doubts []string, _ error) {
	if tests := p.Workspace.Config.Suites[name].GoTest; tests != nil {
		return p.verifyPlaceholders(ctx, tests.Args, tests.Env)
	}
	if tests := p.Workspace.Config.Suites[name].Chainsaw; tests != nil {
		return p.verifyPlaceholders(ctx, append([]string{tests.Program}, tests.Args...), tests.Env)
	}
	command := p.Workspace.Config.Suites[name].Command
	if command == nil {
		return nil, nil
	}
	dir, err := p.Workspace.Path(ctx, command.Dir)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fault.Change("its command.dir, %s, is not a folder", dir)
	}
	if doubts, err = p.verifyPlaceholders(ctx, command.Run, command.Env); err != nil {
		return nil, err
	}
	for _, pattern := range goPackages(command.Run) {
		folder, _, _ := strings.Cut(pattern, "/...")
		if _, err := os.Stat(filepath.Join(dir, folder)); err != nil {
			return nil, fault.Change("there is no package %s in %s", pattern, dir)
		}
	}
	switch program := command.Run[0]; {
	case strings.Contains(program, "$("):
	case strings.Contains(program, "/") && !filepath.IsAbs(program):
		if _, err := exec.LookPath(filepath.Join(dir, program)); err != nil {
			return nil, fault.Change("its program %s cannot be run", program).WithEvidence(err.Error())
		}
	default:
		if _, err := exec.LookPath(program); err != nil {
			doubts = append(doubts, "its program "+program+" is not on PATH")
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(doubts))), nil
}

func (p *Plan) verifyPlaceholders(ctx context.Context, args []string, env map[string]string) (doubts []string, _ error) {
	texts := slices.Clone(args)
	for _, value := range env {
		texts = append(texts, value)
	}
	for _, found := range imageOrPath.FindAllStringSubmatch(strings.Join(texts, "\n"), -1) {
		if found[1] == "image" {
			if !p.hasImage(found[2]) {
				return nil, fault.Usage("it uses %s, which this run does not have", found[0]).WithFix("Add %s to the suite's images.", found[2])
			}
			continue
		}
		file, err := p.Workspace.Path(ctx, config.Path(found[2]))
		if err != nil {
			return nil, err
		}
		if _, err := os.Stat(file); err != nil {
			doubts = append(doubts, fmt.Sprintf("%s does not exist yet", found[0]))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(doubts))), nil
}

// goPackages returns the arguments of go test or go run that can only be folders of packages.
func goPackages(run []string) (patterns []string) {
	if len(run) < 3 || run[0] != "go" || run[1] != "test" && run[1] != "run" {
		return nil
	}
	for i := 2; i < len(run); i++ {
		switch arg := run[i]; {
		case arg == "-args", arg == "--args", arg == "--", arg == "-C", strings.HasPrefix(arg, "-C="):
			return patterns
		case strings.HasPrefix(arg, "-"):
			if len(patterns) > 0 {
				return patterns
			}
			if !switchFlag.MatchString(arg) {
				i++
			}
		default:
			if strings.HasPrefix(arg, "./") && !strings.Contains(arg, "$(") && !strings.Contains(strings.TrimSuffix(arg, "/..."), "...") {
				patterns = append(patterns, arg)
			}
			if run[1] == "run" {
				return patterns
			}
		}
	}
	return patterns
}
