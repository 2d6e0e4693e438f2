package gotool

import "slices"

// QuickCompile cuts the time of a cold compile by about a third. Programs are linked without debug
// information, so none is made. Dependencies, which are most of an operator, are not inlined. The
// standard library and the main module are optimized as usual. Go takes the last pattern that matches,
// and knows "work" only from 1.25. The Makefile has the same list, so that both share Go's cache.
var QuickCompile = []string{
	"-gcflags=all=-dwarf=false -l",
	"-gcflags=std=-dwarf=false",
	"-gcflags=work=-dwarf=false",
}

// withCompilerFlags returns the -gcflags for a program. The user's own win over QuickCompile.
func (f goFlags) withCompilerFlags(program Program) []string {
	if program.GCFlags != "" {
		return []string{"-gcflags=all=", "-gcflags=" + program.GCFlags}
	}
	flags := slices.Concat(QuickCompile, []string{"-gcflags=./...=-dwarf=false"})
	for _, theirs := range f.values("gcflags") {
		flags = append(flags, "-gcflags="+theirs)
	}
	return flags
}
