package resilience

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/trainyard-ci/trainyard/harness/internal/config"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
	"github.com/trainyard-ci/trainyard/harness/internal/suite"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/resilience/model"
	"github.com/trainyard-ci/trainyard/harness/internal/suite/resilience/trial"
)

var (
	paramNames = []string{"controller", "samples", "ignore", "notRecreated", "settle", "gracePeriod", "parallel"}
	// The grace period outlasts the common RequeueAfter of 30 s.
	defaults = trial.Settings{Settle: 3 * time.Second, GracePeriod: 35 * time.Second, LoopWindow: 10 * time.Second, Parallel: 16}
)

type params struct {
	trial.Settings
	controllers []types.NamespacedName
	samples     []sampleFile
}

type sampleFile struct{ name, text string }

func readParams(ctx context.Context, a *suite.Attempt) (*params, error) {
	for _, name := range slices.Sorted(maps.Keys(a.Params)) {
		if !slices.Contains(paramNames, name) {
			return nil, a.Workspace.Config.UnknownParam(a.Suite, name, paramNames)
		}
	}
	if parallel := a.Workspace.Config.Suites[a.Suite].Parallel; parallel != nil && *parallel {
		return nil, fault.Usage("suite %s cannot have parallel: true, since killing the controller would disturb other suites", a.Suite).WithFix("Remove that key.")
	}
	p := &params{Settings: defaults}
	p.Limit = a.Timeouts.Wait.Duration
	for _, name := range paramNames {
		if err := p.read(ctx, a.Workspace, name, a.Params[name]); err != nil {
			return nil, fault.Usage("param %s of suite %s: %w", name, a.Suite, err).WithFix("Check the suite's params in the config.")
		}
	}
	p.Limit = max(p.Limit, 3*p.GracePeriod)
	return p, nil
}

func (p *params) read(ctx context.Context, workspace *source.Workspace, name string, param config.Param) (err error) {
	text := param.String()
	switch {
	case name == "controller":
		return p.readControllers(param)
	case name == "samples":
		return p.readSamples(ctx, workspace, param.List())
	case text == "":
	case name == "ignore":
		p.Ignore, err = model.ParsePatterns(param.List())
	case name == "notRecreated":
		if p.NotRecreated, err = model.ParsePatterns(param.List()); slices.ContainsFunc(param.List(), hasField) {
			err = errors.New("it must list child objects, not fields")
		}
	case name == "settle":
		p.Settle, err = positiveDuration(text)
	case name == "gracePeriod":
		p.GracePeriod, err = positiveDuration(text)
	case name == "parallel":
		if p.Parallel, err = strconv.Atoi(text); err != nil || p.Parallel < 1 {
			err = fmt.Errorf("%q is not a number above zero", text)
		}
	}
	return err
}

func hasField(pattern string) bool { return len(strings.Fields(pattern)) > 1 }

func positiveDuration(text string) (time.Duration, error) {
	duration, err := time.ParseDuration(text)
	if err != nil || duration <= 0 {
		return 0, fmt.Errorf("%q is not a duration above zero, such as 90s", text)
	}
	return duration, nil
}

func (p *params) readControllers(param config.Param) error {
	items := param.List()
	if len(items) == 0 {
		items = []string{""}
	}
	for _, item := range items {
		namespace, name, _ := strings.Cut(item, "/")
		if namespace == "" || name == "" {
			return fmt.Errorf("%q is not NAMESPACE/DEPLOYMENT", item)
		}
		p.controllers = append(p.controllers, types.NamespacedName{Namespace: namespace, Name: name})
	}
	return nil
}

// readSamples takes the items that smoke does, and paths with a prefix too.
func (p *params) readSamples(ctx context.Context, workspace *source.Workspace, items []string) error {
	byPrefix := map[string][]string{}
	for _, item := range items {
		pattern, leaveOut := strings.CutPrefix(item, "!")
		prefix, rest := config.Path(pattern).Split()
		if prefix != "config" && prefix != "profile" {
			prefix, rest = "", pattern
		}
		if leaveOut {
			rest = "!" + rest
		}
		byPrefix[prefix] = append(byPrefix[prefix], rest)
	}
	for _, prefix := range slices.Sorted(maps.Keys(byPrefix)) {
		root, shown := workspace.Dir, ""
		if prefix != "" {
			var err error
			shown = prefix + ":"
			if root, err = workspace.Path(ctx, config.Path(shown)); err != nil {
				return err
			}
		}
		files, err := source.ExpandFiles(root, byPrefix[prefix])
		if err != nil {
			return err
		}
		for _, file := range files {
			// A glob for a folder's samples takes in its kustomization too.
			if slices.Contains([]string{"kustomization.yaml", "kustomization.yml", "Kustomization"}, path.Base(file)) && !slices.Contains(items, shown+file) {
				continue
			}
			text, err := os.ReadFile(filepath.Join(root, file))
			next := sampleFile{shown + path.Clean(file), string(text)}
			if err == nil {
				_, err = next.parse(next.text)
			}
			if err != nil {
				return err
			}
			p.samples = append(p.samples, next)
		}
	}
	if len(p.samples) == 0 {
		return errors.New("it lists no manifest")
	}
	return nil
}

func (f sampleFile) parse(text string) (trial.Sample, error) {
	objects, err := ssautils.ReadObjects(strings.NewReader(text))
	if err == nil {
		err = checkNames(text)
	}
	if err == nil && len(objects) == 0 {
		err = errors.New("it holds no object")
	}
	if err != nil {
		return trial.Sample{}, fmt.Errorf("sample %s: %w", f.name, err)
	}
	return trial.Sample{Name: f.name, Objects: objects}, nil
}

// checkNames refuses the objects that ReadObjects passes over.
func checkNames(text string) error {
	for documents := yaml.NewYAMLOrJSONDecoder(strings.NewReader(text), len(text)+1); ; {
		var object unstructured.Unstructured
		if err := documents.Decode(&object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if object.GetKind() != "" && !object.IsList() && !ssautils.IsKustomization(&object) && !ssautils.IsKubernetesObject(&object) {
			return fmt.Errorf("its %s needs an apiVersion and a metadata.name", object.GetKind())
		}
	}
}

// expand returns the sample with each $(image:NAME) filled in.
func (f sampleFile) expand(ctx context.Context, a *suite.Attempt) (trial.Sample, error) {
	texts, err := a.Expand(ctx, nil, f.text)
	if err != nil {
		return trial.Sample{}, err
	}
	return f.parse(texts[0])
}
