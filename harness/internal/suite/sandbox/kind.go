package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/spf13/pflag"

	"github.com/trainyard-ci/trainyard/harness/internal/progress"
)

// newFlags returns a set that passes over the flags which it does not have.
func newFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	return flags
}

// kind answers as if whichever cluster the tests name were the run's. It never creates or deletes one.
func (t *tools) kind(ctx context.Context, c call) (string, error) {
	flags := newFlags()
	name, kubeconfig, kindConfig := flags.StringP("name", "n", "kind", ""), flags.String("kubeconfig", "", ""), flags.String("config", "", "")
	internal, version := flags.Bool("internal", false, ""), flags.Bool("version", false, "")
	flags.BoolP("quiet", "q", false, "")
	flags.Bool("retain", false, "")
	if err := flags.Parse(c.Args); err != nil {
		return "", err
	}
	cluster := t.cluster()
	switch command := strings.TrimSpace(flags.Arg(0) + " " + flags.Arg(1)); {
	case command == "version", *version:
		return "kind, as e2e-runner provides it\n", nil
	case command == "get clusters":
		return lines(slices.Compact([]string{cluster.Name, t.created})), nil
	case command == "get nodes":
		return lines(cluster.Nodes), nil
	case command == "get kubeconfig" && *internal:
		text, err := os.ReadFile(cluster.InternalKubeconfig)
		return string(text), err
	case command == "get kubeconfig":
		text, err := os.ReadFile(cluster.Kubeconfig)
		return string(text), err
	case command == "create cluster":
		if t.created != "" && t.created != *name {
			return "", fmt.Errorf("the tests already created cluster %s, and cannot create %s too; list the second cluster under the suite's clusters in the config", t.created, *name)
		}
		if t.created = *name; *kindConfig != "" {
			progress.Note(ctx, "the tests' Kind config %s has no effect; to use it, set clusters.main.kindConfig in the config", filepath.Base(*kindConfig))
		}
		return "", t.exportKubeconfig(c.Dir, *kubeconfig)
	case command == "export kubeconfig":
		return "", t.exportKubeconfig(c.Dir, *kubeconfig)
	case command == "delete cluster", command == "delete clusters":
		t.created = ""
		return "", nil
	case command == "export logs":
		return "", nil
	case command == "load docker-image" && flags.NArg() > 2:
		for _, image := range flags.Args()[2:] {
			if err := t.load(ctx, image); err != nil {
				return "", err
			}
		}
		return "", nil
	default:
		return "", fmt.Errorf("%q is not supported", strings.Join(c.Args, " "))
	}
}

func lines(items []string) (text string) {
	for _, item := range items {
		if item != "" {
			text += item + "\n"
		}
	}
	return text
}

// exportKubeconfig writes only a file that is not there, or is empty. Any other may be the user's.
func (t *tools) exportKubeconfig(dir, file string) error {
	if file == "" || file == t.cluster().Kubeconfig {
		return nil
	}
	file = absolute(dir, file)
	text, err := os.ReadFile(t.cluster().Kubeconfig)
	if err != nil {
		return err
	}
	if earlier, _ := os.ReadFile(file); len(earlier) > 0 && !slices.Equal(earlier, text) {
		return fmt.Errorf("%s already holds a different kubeconfig, and was not overwritten; have the tests use $KUBECONFIG", file)
	}
	return os.WriteFile(file, text, 0o600)
}

func absolute(dir, file string) string {
	if filepath.IsAbs(file) {
		return filepath.Clean(file)
	}
	return filepath.Join(dir, file)
}

// load puts on the nodes the run's image that a reference stands for, or else Docker's copy.
func (t *tools) load(ctx context.Context, image string) error {
	named, err := reference.ParseDockerRef(image)
	switch {
	case err != nil:
		return fmt.Errorf("%q is not an image: %w", image, err)
	case t.isOnNodes(image):
		return nil
	case t.attempt.Loader == nil:
		return errors.New("there are no Kind nodes to load an image into")
	}
	ours, theirs := t.built[named.String()], t.theirs[named.String()]
	if ours == "" && !theirs && t.isPreloaded(image) {
		return nil
	}
	for _, name := range t.attempt.Config().Deploys {
		// Docker's copy is from whenever the user last built it.
		if ours == "" && !theirs && !t.hasImported && slices.ContainsFunc(t.attempt.Workspace.Config.Images[name].Replaces, func(repository string) bool {
			replaced, err := reference.ParseNormalizedNamed(repository)
			return err == nil && replaced.Name() == named.Name()
		}) {
			ours = name
		}
	}
	if ours == "" {
		progress.Note(ctx, "loading %s from Docker", image)
		return t.attempt.Loader.LoadLocal(ctx, image)
	}
	progress.Note(ctx, "loading image %s as %s", ours, image)
	return t.attempt.LoadAs(ctx, ours, image)
}

// isOnNodes says that the run has loaded an image under this very reference.
func (t *tools) isOnNodes(image string) bool {
	for _, loaded := range t.attempt.Images {
		if fullName(loaded.Reference) == fullName(image) {
			return true
		}
	}
	return false
}

// fullName spells out a reference, and returns any other text as it is.
func fullName(image string) string {
	if named, err := reference.ParseDockerRef(image); err == nil {
		return named.String()
	}
	return image
}
