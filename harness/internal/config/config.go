// Package config is the e2e.yaml format: its types, loading and validation.
package config

// FormatVersion is the version of e2e.yaml that this program writes and the newest that it reads.
const FormatVersion = 1

// MainCluster names the cluster that a suite uses unless it names others.
const MainCluster = "main"

// Config is one e2e.yaml, merged over what it extends.
type Config struct {
	// The file format, `1`. Required. A newer format is refused.
	Version int `json:"version,omitempty"`
	// A built-in profile to merge this file over.
	Extends string `json:"extends,omitempty"`
	// The project's name, in reports and image names. Default: `operator`.
	Name string `json:"name,omitempty"`
	// How to recognise the code under test and its version.
	Subject Subject `json:"subject,omitzero"`
	// Go modules that provide programs, manifests or charts.
	Modules map[string]Module `json:"modules,omitempty"`
	// The clusters. `main` exists even if it is not listed.
	Clusters map[string]Cluster `json:"clusters,omitempty"`
	// The images that a run can build and load.
	Images map[string]Image `json:"images,omitempty"`
	// The manifests and charts that a run can install.
	Components map[string]Component `json:"components,omitempty"`
	// Local files to use in place of URLs when offline.
	Remotes []Remote `json:"remotes,omitempty"`
	// The tests, and what they need.
	Suites map[string]Suite `json:"suites,omitempty"`
	// The suites that run when you name none. Default: all except `resilience`.
	DefaultSuites []string `json:"defaultSuites,omitempty"`
	// Known defects of some versions of the code under test, which do not fail a run.
	KnownGaps map[string]KnownGap `json:"knownGaps,omitempty"`
	// Specs to skip on some versions. An entry has the keys of a known gap, except `assertion`.
	Unsupported map[string]Unsupported `json:"unsupported,omitempty"`
	// For each value of `--gang-scheduler`, a config to merge over this one.
	GangSchedulers map[string]*Config `json:"gangSchedulers,omitempty"`
	// The time limit of each kind of wait.
	Timeouts Timeouts `json:"timeouts,omitzero"`
	// Settings of the `parity` command.
	Parity Parity `json:"parity,omitzero"`

	// positions says where each setting was written.
	positions positions
	// layers are what a gang scheduler's config was read from. Unlike its fields, they keep nulls.
	layers []layer
}

// Path is a file or folder. A plain path is relative to the code under test. With "builtin:" it
// is among the embedded images, with "profile:" beside the built-in profiles, with "config:"
// beside the config file, and with "module:NAME/" in one of Modules.
type Path string

// Subject says how the code under test is recognised, and what is tested without a checkout.
type Subject struct {
	// A checkout is this project if all of these match.
	Detect []FileMatch `json:"detect,omitempty"`
	// The entry of `modules` to test when there is no checkout.
	Module string `json:"module,omitempty"`
	// Where a checkout states its version. The first that matches counts.
	Version []FileMatch `json:"version,omitempty"`
}

// FileMatch looks for a regular expression in a file of the code under test. Where a value is
// wanted, it is the first group. With no pattern, the file only has to exist.
type FileMatch struct {
	// A file in the code under test.
	File string `json:"file"`
	// A Go regular expression. To read a version, capture it in the first group. With no pattern, the file only has to exist.
	Pattern string `json:"pattern,omitempty"`
}

// Condition lets one config serve branches and suites that differ. All that it sets must hold.
type Condition struct {
	// Holds if the run includes this suite.
	Suite string `json:"suite,omitempty"`
	// Holds if a file of the code under test matches.
	Source *FileMatch `json:"source,omitempty"`
}

// Module is a Go module that is built as a dependency.
type Module struct {
	// The module's path, as in a `go.mod`.
	Path string `json:"path"`
	// The module's version, as in a `go.mod`.
	Version string `json:"version"`
	// The programs to build, as packages relative to the module.
	Tools []string `json:"tools,omitempty"`
	// A `go.mod` file that pins the dependencies of one version, with a `.sum` file beside it. Other versions are resolved on
	// first use.
	Pin Path `json:"pin,omitempty"`
	// Where the code under test states the version that it needs. That version replaces `version`.
	Follows *FileMatch `json:"follows,omitempty"`
	// Versions to prefer when `follows` finds another patch of the same minor release.
	Served []string `json:"served,omitempty"`
}

// Cluster is the shape of a Kind cluster.
type Cluster struct {
	// A version, such as `1.34` or `v1.34.3`. Other clusters default to the version of `main`.
	Kubernetes string `json:"kubernetes,omitempty"`
	// The number of nodes beside the control plane. Default: `1`.
	Workers *int `json:"workers,omitempty"`
	// A Kind node image. Default: chosen by version.
	NodeImage string `json:"nodeImage,omitempty"`
	// A Kind config file.
	KindConfig Path `json:"kindConfig,omitempty"`
}

// Timeouts limit each kind of wait. Loading fills in the defaults.
type Timeouts struct {
	// Creating a cluster, or getting an existing one ready. It also limits `doctor`.
	Cluster Duration `json:"cluster,omitzero"`
	// Building or pulling an image, or fetching the code under test.
	Build Duration `json:"build,omitzero"`
	// One attempt to download a manifest or chart.
	Download Duration `json:"download,omitzero"`
	// How long a transfer to a node may make no progress.
	Stall Duration `json:"stall,omitzero"`
	// Installing a component.
	Deploy Duration `json:"deploy,omitzero"`
	// One wait inside a spec.
	Wait Duration `json:"wait,omitzero"`
	// How long a wait inside a spec continues while nothing in its namespace makes progress.
	Idle Duration `json:"idle,omitzero"`
	// One suite.
	Suite Duration `json:"suite,omitzero"`
	// How long a sign of failure, such as a refused request, may last before a wait gives up.
	GracePeriod Duration `json:"patience,omitzero"`
	// Saving logs and objects after a failed install, spec or suite.
	Evidence Duration `json:"evidence,omitzero"`
	// How long the Docker engine, or a monitored cluster, may fail to answer before it counts as gone.
	Engine Duration `json:"engine,omitzero"`
	// Waiting for another run that is using the same cluster.
	Lock Duration `json:"turn,omitzero"`
	// Deleting clusters, or removing a run's objects from an existing cluster. It also limits `down` and `prune`.
	Teardown Duration `json:"teardown,omitzero"`
}
