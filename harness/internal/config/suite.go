package config

// Suite is a set of specs and what they need. Unless it says what runs them, it is the compiled suite of its name.
type Suite struct {
	// Images to build and load for the suite.
	Images []string `json:"images,omitempty"`
	// Third-party images that the tests run.
	Preload []string `json:"preload,omitempty"`
	// Components to install on the cluster `main`.
	Components []string `json:"components,omitempty"`
	// For each further cluster, the components to install on it.
	Clusters map[string][]string `json:"clusters,omitempty"`
	// Components that the specs install and remove themselves. The runner loads their images. If the suite has `clusters` and no
	// `components`, it does not need `main`.
	Installs []string `json:"installs,omitempty"`
	// Images that the tests build, load and deploy themselves, as Kubebuilder's do. Components that run these images are
	// kept off the cluster meanwhile.
	Deploys []string `json:"deploys,omitempty"`
	// Components whose controllers the suite crashes or stops on purpose.
	Disrupts []string `json:"disrupts,omitempty"`
	// Lets the suite run at the same time as other parallel suites. Default: what a compiled suite declares, and otherwise
	// `false`.
	Parallel *bool `json:"parallel,omitempty"`
	// Settings for a compiled suite. A list may also be written with commas. Unknown settings are refused.
	Params map[string]Param `json:"params,omitempty"`
	// Runs any program as the suite.
	Command *Command `json:"command,omitempty"`
	// Runs the project's own Go tests as the suite.
	GoTest *GoTest `json:"goTest,omitempty"`
	// Runs Chainsaw tests as the suite.
	Chainsaw *Chainsaw `json:"chainsaw,omitempty"`
	// The suite's own time limit, in place of `timeouts.suite`.
	Timeout Duration `json:"timeout,omitzero"`
	// Why the suite cannot run as configured. `all` leaves it out.
	Unavailable string `json:"unavailable,omitempty"`
	// Makes the suite unavailable without a checkout.
	NeedsCheckout bool `json:"needsCheckout,omitempty"`
	// Makes the suite unavailable without a registry.
	NeedsRegistry bool `json:"needsRegistry,omitempty"`
}

// Command is a suite that any program runs. It gets KUBECONFIG. In Run and Env, $(image:NAME)
// stands for an image's reference and $(junit) for the file where a JUnit report is expected.
type Command struct {
	// The program and its arguments. No shell reads them.
	Run []string `json:"run"`
	// The folder to run in. Default: the root of the code under test.
	Dir Path `json:"dir,omitempty"`
	// Further environment variables.
	Env map[string]string `json:"env,omitempty"`
	// Tests to skip offline, through `$(skip)`. Each key is a regular expression, and its value is the reason.
	SkipOffline map[string]string `json:"skipOffline,omitempty"`
}

// GoTest is a suite of the project's own Go tests, written with Ginkgo or with package testing alone.
// In Args and Env, $(image:NAME) stands for an image's reference and $(path:PATH) for where a path leads.
type GoTest struct {
	// Patterns as for `go test`, such as `./test/e2e/...`. Each must match a package with tests.
	Packages []string `json:"packages"`
	// Patterns for packages to leave out.
	Exclude []string `json:"exclude,omitempty"`
	// Where the patterns start. Default: the root of the code under test.
	Dir Path `json:"dir,omitempty"`
	// Build tags.
	Tags []string `json:"tags,omitempty"`
	// Arguments for each test binary.
	Args []string `json:"args,omitempty"`
	// Environment variables for each test binary.
	Env map[string]string `json:"env,omitempty"`
	// Specs to skip. Each key is a regular expression, and its value is the reason.
	Skip map[string]string `json:"skip,omitempty"`
	// Like `skip`, but only when offline.
	SkipOffline map[string]string `json:"skipOffline,omitempty"`
}

// SpecMatch selects specs on some versions or branches of the subject. All that it sets must hold.
type SpecMatch struct {
	// A constraint, such as `">=2.0 <2.3"`. Quote it. A prerelease counts as its release. An unknown version never matches.
	Versions string `json:"versions,omitempty"`
	// A condition that must hold. Here `suite` is the spec's own suite.
	When *Condition `json:"when,omitempty"`
	// A condition that must not hold.
	Unless *Condition `json:"unless,omitempty"`
	// The spec must have all these labels. The suite's name is a label.
	Labels []string `json:"labels"`
	// One line for the report.
	Reason string `json:"reason"`
}

// KnownGap is a defect of released versions. It excuses one named assertion and nothing else.
type KnownGap struct {
	SpecMatch `json:",inline"`
	// The name of the one assertion that may fail.
	Assertion string `json:"assertion"`
}

// Unsupported is a feature that some versions lack.
type Unsupported struct {
	SpecMatch `json:",inline"`
}
