package config

// Image is an image that a run can build and load.
type Image struct {
	Recipe `json:",inline"`
	// The recipe to use when there is no registry. If the image has no other recipe, online runs keep the published image.
	Offline *Recipe `json:"offline,omitempty"`
	// The repositories in the manifests that this image replaces, with no tag. Short and full names are the same repository.
	Replaces []string `json:"replaces,omitempty"`
	// The condition for using the image, in any component or suite.
	When *Condition `json:"when,omitempty"`
}

// Recipe says how an image is made. It has one builder, or both go and dockerfile, between which
// --builder chooses. A base is the name of another image or, failing that, a reference.
type Recipe struct {
	// Uses a published image.
	Reference string `json:"reference,omitempty"`
	// Compiles a program with the host's Go, and adds it to a base as one layer.
	Go *GoRecipe `json:"go,omitempty"`
	// Builds a Dockerfile with BuildKit.
	Dockerfile *DockerfileRecipe `json:"dockerfile,omitempty"`
	// Adds files to a base as one layer.
	Files *FilesRecipe `json:"files,omitempty"`
	// Builds a minimal Debian with packages. It needs no registry.
	Packages *PackagesRecipe `json:"packages,omitempty"`
}

// GoRecipe compiles a program with the host's toolchain and adds it to a base as one layer.
type GoRecipe struct {
	// The main package, relative to `dir` or `module`.
	Package string `json:"package"`
	// The folder that holds `go.mod`. Default: the root of the code under test.
	Dir Path `json:"dir,omitempty"`
	// An entry of `modules` to build from, in place of the code under test.
	Module string `json:"module,omitempty"`
	// The base image. Default: the Dockerfile's, or else distroless's `static:nonroot`.
	Base string `json:"base,omitempty"`
	// The program's absolute path in the image, and its entrypoint. Default: the Dockerfile's, or else `/manager`.
	Binary string `json:"binary,omitempty"`
	// Build tags for `go build`.
	Tags []string `json:"tags,omitempty"`
	// Linker flags for `go build`.
	LDFlags []string `json:"ldflags,omitempty"`
}

// DockerfileRecipe builds with BuildKit.
type DockerfileRecipe struct {
	// The build context. Default: the root of the code under test.
	Context Path `json:"context,omitempty"`
	// The Dockerfile. Default: `Dockerfile` in the context.
	File Path `json:"file,omitempty"`
	// The stage to build.
	Target string `json:"target,omitempty"`
	// Build arguments.
	Args map[string]string `json:"args,omitempty"`
	// Bases to use in place of the images that the Dockerfile names.
	Bases map[string]string `json:"bases,omitempty"`
	// The network of `RUN` steps: `default`, `none` or `host`.
	Network string `json:"network,omitempty"`
}

// FilesRecipe adds files to a base as one layer.
type FilesRecipe struct {
	// The base image.
	Base string `json:"base"`
	// For each absolute path in the image, the file or folder to put there.
	Copy map[string]Path `json:"copy"`
	// The entrypoint. Default: the base's.
	Entrypoint []string `json:"entrypoint,omitempty"`
	// Environment variables. Default: the base's.
	Env map[string]string `json:"env,omitempty"`
}

// PackagesRecipe makes an image with no registry: a minimal Debian and what is listed here.
type PackagesRecipe struct {
	// Debian packages.
	Debian []string `json:"debian,omitempty"`
	// A file that lists conda-forge packages. They go in `/opt/conda`, on `PATH`.
	Conda Path `json:"conda,omitempty"`
	// Environment variables.
	Env map[string]string `json:"env,omitempty"`
}
