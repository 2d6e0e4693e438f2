package cli

import (
	"github.com/spf13/pflag"

	"github.com/trainyard-ci/trainyard/harness/internal/pipeline"
)

func addCoverFlags(flags *pflag.FlagSet, o *pipeline.Options) {
	flags.BoolVar(&o.Cover, "cover", false, "measure which Go statements under test the specs run")
	flags.StringVar(&o.Base, "base", "", "with --cover, list the lines changed since this git `REF` that no spec ran")
}
