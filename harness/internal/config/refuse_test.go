package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

func TestRefusesAFileThatIsNotAConfig(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ text, cause, fix string }{
		{"# nothing\n", "1: the file is empty", "version: 1"},
		{"- a\n", "1: expected a mapping of settings, found a list", "version: 1"},
		{"name: a\n", "1: version is missing", "version: 1"},
		{"version: 0\n", `1: version: expected the number of the file format, found "0"`, "version: 1"},
		{"novelty: true\nversion: 2\n", "2: version 2 is newer than this program", "Upgrade"},
	} {
		t.Run(test.cause, func(t *testing.T) {
			_, err := loadText(test.text)
			wantRefusal(t, err, "e2e.yaml:"+test.cause, test.fix)
		})
	}
}

func TestRefusesBadSettings(t *testing.T) {
	t.Parallel()
	// Each text follows a line with the version.
	for _, test := range []struct{ text, cause, fix string }{
		{"images:\n  a:\n    reference: x\n   b: {}\nname: a", "5: not valid YAML", "indent"},
		{"suites: {a: {params: {b: {c: d}}}}", "2: suites.a.params.b: expected text or a list", "[FIRST, SECOND]"},
		{"suites: {a: {goTest: {tags: [e2e]}}}", "2: suites.a.goTest.packages: is required", ""},
		{"suites: {a: {goTest: {packages: [-v]}}}", `2: suites.a.goTest.packages[0]: "-v" is not a package`, "args"},
		{"suites: {a: {goTest: {packages: [.], skip: {slow: }}}}", "2: suites.a.goTest.skip.slow: has no reason", ""},
		{"suites: {a: {goTest: {packages: [.]}, command: {run: [x]}}}", "2: suites.a.goTest: cannot be combined with command", "Split the suite"},
		{"components: {c: {kustomize: {resources: [r]}}}\nsuites: {a: {components: [c], disrupts: [c], parallel: true}}", "3: suites.a.parallel: cannot be combined with disrupts", "another suite"},
		{"suites: {a: {parallel: 4}}", "2: suites.a.parallel: expected true or false", ""},
		{"images: {i: {reference: x}}\nsuites: {a: {deploys: [i]}}", "3: suites.a.deploys: applies only to a goTest or command suite", "goTest"},
		{"images: {i: {reference: x}}\ncomponents: {c: {images: [i], kustomize: {resources: [r]}}}\nsuites: {a: {components: [c], deploys: [i], goTest: {packages: [.]}}}",
			"4: suites.a.components[0]: c runs image i, which the tests deploy by themselves", "what c needs"},
		{"images:\n\ta: {}\nname: a", `3: not valid YAML: found character that cannot start any token, in "\ta: {}"`, "spaces"},
		{"x-a: 1\nname: *nowhere\nx-b: 1", "3: not valid YAML: unknown anchor", ""},
		{"x-a: 1\nname: caf\xe9 x\nx-b: 1", "3: not valid YAML", "UTF-8"},
		{"---\nname: a", "3: a second YAML document", "---"},
		{"name: a\nname: b", `3: key "name" is repeated; it is first on line 2`, "remove"},
		{"[a]: b", "2: expected a key", "Quote"},
		{"x-a: &a [*a]", "2: alias *a is inside its own anchor", ""},
		{"timeouts:\n  <<: 5", "3: << merges mappings", "*NAME"},
		{"unsupported: {a: {versions: != 2.1}}", `2: "!=" is a YAML tag`, "Quote"},

		{"suites: {a: {command: {run: [x], skipOffline: {'(': b}}}}", "2: suites.a.command.skipOffline.(: \"error parsing regexp", "regular expression"},
		{"suites: {a: {command: {run: [x], skipOffline: {'b|': c}}}}", "2: suites.a.command.skipOffline.b|: matches an empty name", "part of"},
		{"suites: {a: {command: {run: [x], skipOffline: {b: ''}}}}", "2: suites.a.command.skipOffline.b: has no reason", "needs"},

		{"imgaes: {}", "2: imgaes: unknown key", `Did you mean "images"?`},
		{"timeouts:\n  x-a: 1", "3: timeouts.x-a: unknown key", "build, cluster, deploy"},
		{"clusters:\n  main:\n    nodeimage: null", "4: clusters.main.nodeimage: unknown key", `"nodeImage"`},
		{"gangSchedulers: {a: {extends: base}}", "2: gangSchedulers.a.extends: unknown key", ""},
		{"images: [a]", "2: images: expected a mapping, found a list", "KEY: VALUE"},
		{"defaultSuites: a", `2: defaultSuites: expected a list, found "a"`, "- ITEM"},
		{"defaultSuites:\n  - a\n  -", "4: defaultSuites[1]: expected an item, found no value", "Remove"},
		{"extends: [base]", "2: extends: expected text, found a list", "one value"},
		{"clusters: {a: {workers: 1.5}}", `2: clusters.a.workers: expected a whole number, found "1.5"`, "digits"},
		{"suites: {a: {needsCheckout: maybe}}", "2: suites.a.needsCheckout: expected true or false", ""},
		{"timeouts: {wait: 90}", `2: timeouts.wait: "90" is not a duration`, ""},
		{"timeouts: {wait: 0s}", `2: timeouts.wait: "0s" is not a duration above zero`, ""},

		{"extends: bass", `2: extends: there is no built-in profile "bass"`, `"base"`},
		{"extends: base\nimages:\n# spare: null", "3: images: is empty, but has an inherited value", "null"},
		{"extends: base\nimages:\n  spare:", "4: images.spare: is empty, but has an inherited value", "null"},
		{"extends: base\nimages:\n  controller: {reference: a}", "4: images.controller: has conflicting builders: go, reference", "null"},

		{"name: My Operator", `2: name: "My Operator" cannot be used as a name`, "lower-case"},
		{"images: {Big: {reference: a}}", `2: images.Big: "Big" cannot be used`, "lower-case"},
		{"clusters: {a_b: {}}", `2: clusters.a_b: "a_b" cannot be used`, "single -"},
		{"clusters: {abcdefghijklmnopq: {}}", "2: clusters.abcdefghijklmnopq:", "16"},
		{`suites: {"a\nb": {}}`, `2: suites."a\nb": "a\nb" cannot be used`, ""},
		{"suites: {all: {}}", `2: suites.all: "all" is reserved: it means every suite`, "Rename"},
		{"gangSchedulers: {none: {}}", "2: gangSchedulers.none:", "top level"},

		{"suites: {smoke: {}}\ndefaultSuites:\n- smoke\n- smok", `5: defaultSuites[1]: "smok" is not defined in suites`, `"smoke"`},
		{"suites: {a: {images: [x]}}", `2: suites.a.images[0]: "x" is not defined in images`, "None"},
		{"suites: {a: {components: [x]}}", `2: suites.a.components[0]: "x" is not defined in components`, ""},
		{"suites: {a: {clusters: {edge: []}}}", `2: suites.a.clusters.edge: "edge" is not defined in clusters`, "main"},
		{"suites: {a: {clusters: {main: []}}}", "2: suites.a.clusters.main: only additional clusters", "suites.a.components"},
		{"clusters: {b: {}}\nsuites: {a: {clusters: {b: [x]}}}", `3: suites.a.clusters.b[0]: "x" is not defined in components`, ""},
		{"suites: {a: {command: {run: [a], env: {I: $(image:x)}}}}", `2: suites.a.command.env.I: "x" is not defined in images`, ""},
		{"components: {a: {needs: [x]}}", `2: components.a.needs[0]: "x" is not defined in components`, ""},
		{"components: {a: {images: [x]}}", `2: components.a.images[0]: "x" is not defined in images`, ""},
		{"components: {a: {optionalImages: [x]}}", `2: components.a.optionalImages[0]: "x" is not defined in images`, ""},
		{"subject: {module: x}", `2: subject.module: "x" is not defined in modules`, ""},
		{"images: {a: {go: {package: ., module: x}}}", `2: images.a.go.module: "x" is not defined in modules`, ""},
		{"remotes: [{url: u, offline: module:x/y}]", `2: remotes[0].offline: "x" is not defined in modules`, ""},
		{"remotes: [{url: u, offline: buildin:y}]", `2: remotes[0].offline: "buildin" is not a path prefix`, `"builtin"`},

		{"components:\n  a: {needs: [b]}\n  b: {needs: [c]}\n  c: {needs: [b]}", "5: components.c.needs[0]: components form a cycle: b -> c -> b", "Remove"},
		{"images:\n  a: {go: {package: ., base: b}}\n  b: {dockerfile: {bases: {x: a}}}", "4: images.b.dockerfile.bases.x: image bases form a cycle: a -> b -> a", "tag"},
		{"images: {a: {offline: {files: {base: a, copy: {/x: x}}}}}", "2: images.a.offline.files.base: offline image bases form a cycle: a -> a", ""},

		{"images: {a: {}}", "2: images.a: has no builder", "reference, go"},
		{"images: {a: {reference: x, offline: {}}}", "2: images.a.offline: has no builder", ""},
		{"images:\n  a:\n    go: {}", "4: images.a.go.package: is required", ""},
		{"suites: {a: {command: {run: []}}}", "2: suites.a.command.run: is required", ""},
		{"images: {a: {reference: 'a b'}}", `2: images.a.reference: "a b" is not an image reference`, "NAME"},
		{"images: {a: {reference: x, replaces: ['x:1']}}", `2: images.a.replaces[0]: "x:1" is not a repository`, "no tag"},
		{"images: {shell: {reference: x}, b: {go: {package: ., base: Shell}}}", `2: images.b.go.base: "Shell" is neither`, `"shell"`},
		{"images: {a: {go: {package: ., binary: manager}}}", `2: images.a.go.binary: "manager" is not an absolute path`, "/"},
		{"images: {a: {files: {base: x, copy: {app: x}}}}", `2: images.a.files.copy.app: "app" is not an absolute path`, "/"},
		{"images: {a: {dockerfile: {network: bridge}}}", `2: images.a.dockerfile.network: "bridge" is not a network`, "default, host, none"},
		{"clusters: {a: {kubernetes: latest}}", `2: clusters.a.kubernetes: "latest" is not a Kubernetes version`, "1.34"},
		{"clusters: {a: {workers: -1}}", "2: clusters.a.workers: is negative", "0"},
		{"clusters: {a: {nodeImage: ':'}}", `2: clusters.a.nodeImage: ":" is not an image reference`, ""},
		{"subject: {detect: [{file: a, pattern: '('}]}", `2: subject.detect[0].pattern: "error parsing regexp`, "regular expression"},
		{"subject: {version: [{file: a}]}", "2: subject.version[0].pattern: has no capture group", "parentheses"},
		{"modules: {a: {path: a.io/b, version: v1.0.0, follows: {file: a, pattern: v}}}", "2: modules.a.follows.pattern: has no capture group", ""},
		{"modules: {a: {path: 'a b', version: v1.0.0}}", "2: modules.a.path: malformed module path", "go.mod"},
		{"modules: {a: {path: a.io/b, version: v2.0.0}}", `2: modules.a.version: "v2.0.0" is not a version of a.io/b`, "major"},
		{"modules: {a: {path: a.io/b, version: v1.0.0, served: [1.1]}}", `2: modules.a.served[0]: "1.1" is not a version`, "v1.2.3"},
		{"knownGaps: {a: {versions: old, labels: [a], reason: r, assertion: a}}", `2: knownGaps.a.versions: "old" is not a version constraint`, ">=2.0"},
		{"components: {a: {kustomize: {resources: [a]}, inChart: {component: b}}}", `2: components.a.inChart.component: "b" is not defined`, ""},
		{"components: {a: {kustomize: {resources: [a]}, inChart: {component: a, when: {suite: s}}}}\nsuites: {s: {}}", "2: components.a.inChart.when.suite: can never match", "Remove"},
		{"unsupported: {a: {when: {}, labels: [a], reason: r}}", "2: unsupported.a: does not say which versions", "when.source"},
		{"unsupported: {a: {versions: '1', unless: {}, labels: [a], reason: r}}", "2: unsupported.a.unless: is empty", "source"},
		{"knownGaps: {a: {unless: {source: {file: a, pattern: '('}}, labels: [a], reason: r, assertion: a}}", "2: knownGaps.a.unless.source.pattern:", "regular expression"},
		{"unsupported: {a: {versions: old, labels: [a], reason: r}}", `2: unsupported.a.versions: "old" is not a version constraint`, ""},
	} {
		t.Run(test.cause, func(t *testing.T) {
			_, err := loadText("version: 1\n" + test.text + "\n")
			wantRefusal(t, err, "e2e.yaml:"+test.cause, test.fix)
		})
	}
}

func TestRefusesACycleOfProfiles(t *testing.T) {
	t.Parallel()
	_, err := loadText("version: 1\nextends: ping\n")
	wantRefusal(t, err, "profile:pong.yaml:2: extends: profiles form a cycle: ping -> pong -> ping", "Remove")
}

func TestAcceptsWhatOnlyLooksWrong(t *testing.T) {
	t.Parallel()
	mustLoad(t, `version: 1
images:
  a: {go: {package: ., base: b}, offline: {packages: {}}}
  b: {reference: "localhost:5000/b@sha256:`+strings.Repeat("0", 64)+`", offline: {go: {package: ., base: a}}}
components:
  c: {kustomize: {resources: ["oci://example.com/c", "git@example.com:a/b", "./odd:name"]}}
`)
}

func TestListsFurtherProblemsAsEvidence(t *testing.T) {
	t.Parallel()
	_, err := loadText("version: 1\ndefaultSuites:\n" + strings.Repeat("- x\n", 30))
	lines := strings.Split(fault.Explain(err).Evidence, "\n")
	if len(lines) != maxProblems-1 || !strings.Contains(lines[0], "e2e.yaml:4: defaultSuites[1]") {
		t.Errorf("evidence: %q", lines)
	}
}

func TestLimits(t *testing.T) {
	t.Parallel()
	doubling := "x-0: &a0 []\n"
	for i := range 40 {
		doubling += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, test := range []struct{ text, cause string }{
		{"#" + strings.Repeat(" ", maxFileBytes), " the file is larger than the limit of 256 KiB"},
		{"x-a: " + strings.Repeat("[", maxDepth) + strings.Repeat("]", maxDepth), "2: nested deeper than the limit of 50"},
		{"x-a: " + strings.Repeat("[", 20_000), "2: nested deeper than the limit of 50"},
		{doubling, "16: the file expands past the limit"},
		{"x-a: &a " + strings.Repeat("a", 100<<10) + "\nx-b: [" + strings.Repeat("*a, ", 50) + "]", "3: the file expands past the limit"},
		{strings.Repeat("k", maxKeyBytes+1) + ": 1", "2: expected a key of at most 256 bytes"},
	} {
		t.Run(test.cause, func(t *testing.T) {
			_, err := loadText("version: 1\n" + test.text)
			wantRefusal(t, err, "e2e.yaml:"+test.cause, "")
		})
	}
}
