package kind

import (
	"maps"
	"slices"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/source"
	"github.com/trainyard-ci/trainyard/harness/internal/target/kind/cluster"
)

// provenance describes the run to later commands.
func (t *Target) provenance() cluster.Provenance {
	named := t.mainName != clusterName(t.plan.Workspace, Options{Lifetime: Kept})
	p := cluster.Provenance{Origin: t.plan.Request.Source.Origin(), Main: t.mainName, Named: named}
	if t.options.keeps() {
		p.Flags = t.options.Flags
	}
	return p
}

// Choose returns the provenance of the kept cluster that a request is about, or the zero one,
// given those of the clusters that exist. With a name, only that cluster counts. Of several, one with
// the same config comes first, and then one that the user did not name.
func Choose(provenances map[string]cluster.Provenance, request source.Request, name string) (chosen cluster.Provenance, err error) {
	claimed := Claimed(provenances, request, name)
	asked := request.Origin()
	for _, prefer := range []func(cluster.Provenance) bool{
		func(p cluster.Provenance) bool {
			return p.Origin.HasConfigOf(asked) && p.Origin.Release == asked.Release
		},
		func(p cluster.Provenance) bool { return !p.Named },
	} {
		preferred := maps.Clone(claimed)
		if maps.DeleteFunc(preferred, func(_ string, p cluster.Provenance) bool { return !prefer(p) }); len(preferred) > 0 {
			claimed = preferred
		}
	}
	names := slices.Sorted(maps.Keys(claimed))
	switch len(names) {
	case 0:
		return chosen, nil
	case 1:
		return claimed[names[0]], nil
	}
	return chosen, fault.Usage("this folder has several clusters: %s", strings.Join(names, ", ")).WithFix("Choose one with --cluster NAME.")
}

// Claimed returns the provenances that Choose chooses among, by the name of the main cluster.
func Claimed(provenances map[string]cluster.Provenance, request source.Request, name string) map[string]cluster.Provenance {
	claims, claimed := request.Claims(), map[string]cluster.Provenance{}
	for own, p := range provenances {
		// A run may have had only further clusters. Otherwise the main one speaks for all.
		if _, hasMain := provenances[p.Main]; (own == p.Main || !hasMain) && p.Flags != nil && (name == "" || name == p.Main) && claims(p.Origin) {
			claimed[p.Main] = p
		}
	}
	return claimed
}
