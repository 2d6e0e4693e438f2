package build

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

// contextName returns the name of the build context that replaces an image. BuildKit drops :latest
// from such a name, and lets it replace a whole stage too. So the base of "FROM alpine:latest AS
// alpine" gets an alias.
func (all stages) contextName(ref string) string {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return ref
	}
	if short := strings.TrimSuffix(reference.FamiliarString(named), ":latest"); all.index(short) >= 0 {
		return localRegistry + "/base:" + short
	}
	return ref
}

// withAliases returns the Dockerfile with an alias for each of the images that needs one. Its
// instructions keep their line numbers.
func (all stages) withAliases(dockerfile []byte, images []string) ([]byte, error) {
	lines := slices.Collect(bytes.Lines(dockerfile))
	for _, s := range all {
		for _, use := range s.images {
			alias := all.contextName(use.ref)
			if alias == use.ref || !slices.Contains(images, use.ref) {
				continue
			}
			instruction := lines[use.line.StartLine-1 : use.line.EndLine]
			if strings.EqualFold(use.line.Value, "from") {
				for i := range instruction {
					instruction[i] = []byte("\n")
				}
				words := slices.Concat([]string{use.line.Value}, use.line.Flags, []string{alias})
				if s.name != "" {
					words = append(words, "AS", s.name)
				}
				instruction[0] = []byte(strings.Join(words, " ") + "\n")
				continue
			}
			flag := regexp.MustCompile(`from=["']?(` + regexp.QuoteMeta(use.ref) + `)[\s,"'\\]`)
			i := slices.IndexFunc(instruction, flag.Match)
			if i < 0 {
				return nil, fault.Usage("line %d uses the image %s, but a build stage has the same name", use.line.StartLine, use.ref).WithFix("Rename the stage.")
			}
			at := flag.FindSubmatchIndex(instruction[i])
			instruction[i] = slices.Concat(instruction[i][:at[2]], []byte(alias), instruction[i][at[3]:])
		}
	}
	return bytes.Join(lines, nil), nil
}
