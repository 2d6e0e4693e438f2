package config

// Image is an image that a run can build and load.
type Image struct {
	Recipe `json:",inline"`
	// Offline is used in place of the recipe when there is no registry. An image that has only
	// this one leaves what it replaces as published when there is a registry.
	Offline *Recipe `json:"offline,omitempty"`
	// Replaces lists repositories, as manifests name them, that this image takes the place of.
	Replaces []string `json:"replaces,omitempty"`
	// When, if it does not hold, leaves the image out of every component and suite.
	When *Condition `json:"when,omitempty"`
}

// Recipe says how an image is made. It has one builder, or both go and dockerfile, between which
// --builder chooses. A base is the name of another image or, failing that, a reference.
type Recipe struct {
	Reference  string            `json:"reference,omitempty"`
	Go         *GoRecipe         `json:"go,omitempty"`
	Dockerfile *DockerfileRecipe `json:"dockerfile,omitempty"`
	Files      *FilesRecipe      `json:"files,omitempty"`
	Packages   *PackagesRecipe   `json:"packages,omitempty"`
}

// GoRecipe compiles a program with the host's toolchain and adds it to a base as one layer.
type GoRecipe struct {
	// Package is relative to Dir or, with Module, to that module.
	Package string `json:"package"`
	// Dir holds the go.mod. The default is the root of the code under test.
	Dir Path `json:"dir,omitempty"`
	// Module names an entry of Modules to build from, in place of the code under test.
	Module string `json:"module,omitempty"`
	// Base defaults to a distroless static image, or offline to a stand-in for it.
	Base string `json:"base,omitempty"`
	// Binary is the program's path in the image, and its entrypoint. The default is /manager.
	Binary  string   `json:"binary,omitempty"`
	Tags    []string `json:"tags,omitempty"`
	LDFlags []string `json:"ldflags,omitempty"`
}

// DockerfileRecipe builds with BuildKit.
type DockerfileRecipe struct {
	// Context defaults to the root of the code under test.
	Context Path `json:"context,omitempty"`
	// File defaults to the Dockerfile in Context.
	File   Path              `json:"file,omitempty"`
	Target string            `json:"target,omitempty"`
	Args   map[string]string `json:"args,omitempty"`
	// Bases replace FROM lines: from a reference or repository in the Dockerfile to a base.
	Bases map[string]string `json:"bases,omitempty"`
	// Network is the network of RUN steps: default, none or host.
	Network string `json:"network,omitempty"`
}

// FilesRecipe adds files to a base as one layer.
type FilesRecipe struct {
	Base string `json:"base"`
	// Copy maps an absolute path in the image to the file or folder that goes there.
	Copy       map[string]Path   `json:"copy"`
	Entrypoint []string          `json:"entrypoint,omitempty"`
	Env        map[string]string `json:"env,omitempty"`
}

// PackagesRecipe makes an image with no registry: a minimal Debian and what is listed here.
type PackagesRecipe struct {
	Debian []string `json:"debian,omitempty"`
	// Conda is a file of conda-forge packages, one a line. They go in /opt/conda, on PATH.
	Conda Path              `json:"conda,omitempty"`
	Env   map[string]string `json:"env,omitempty"`
}
