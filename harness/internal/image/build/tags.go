package build

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/progress"
	"github.com/trainyard-ci/trainyard/harness/internal/report"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/cachedir"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/pin"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/retry"
)

// tagsDir has a file for each tag that was resolved, which holds REPOSITORY@DIGEST.
const tagsDir = "tags"

// resolution is the image that a reference names.
type resolution struct {
	digest string
	// remembered says that no registry was asked. If the tag may have moved, substitutions says so.
	remembered    bool
	substitutions []report.Substitution
}

// resolve asks a registry only for a tag that is new or may have moved.
func (b *Builder) resolve(ctx context.Context, ref name.Reference) (resolution, error) {
	if pinned, ok := ref.(name.Digest); ok {
		return resolution{digest: pinned.DigestStr()}, nil
	}
	last, known := readTag(b.tagFile(ref))
	known = known && b.mayReuse(ref)
	if known && pin.IsVersion(ref.Identifier()) && !b.dockerHasAnother(ctx, ref, last.DigestStr()) {
		return resolution{digest: last.DigestStr(), remembered: true}, nil
	}
	doesWithout := func(err error) bool { return known && b.options.MayLackNetwork && isUnreachable(err) }
	// One answer serves all the images that are based on the tag.
	answer, err := b.resolved.get(ctx, ref.Name(), func() (answer Image, err error) {
		err = retry.While(ctx, b.backoff, func(err error) bool { return fault.BlamesMachine(err) && !doesWithout(err) }, func() (err error) {
			answer.Digest, err = b.askRegistry(ctx, ref)
			return err
		})
		return answer, err
	})
	digest := answer.Digest
	if doesWithout(err) {
		return resolution{last.DigestStr(), true, unchecked(ctx, ref, "what that tag last named, "+last.DigestStr())}, nil
	}
	if err == nil && !pin.IsLocal(ref.Context().RegistryStr()) {
		writeTag(b.tagFile(ref), ref.Context().Digest(digest))
	}
	return resolution{digest: digest}, err
}

// mayReuse reports whether an earlier answer may serve for a tag. What --image names is under test.
func (b *Builder) mayReuse(ref name.Reference) bool {
	return !b.options.NoCache && !slices.Contains(slices.Collect(maps.Values(b.options.Overrides)), ref.String())
}

// unchecked tells the user, now and in the verdict, of a tag that may have moved.
func unchecked(ctx context.Context, ref name.Reference, used string) []report.Substitution {
	progress.Note(ctx, "%s cannot be reached, so %s is %s", ref.Context().RegistryStr(), ref, used)
	return []report.Substitution{{Wanted: ref.String(), Used: used + " (its registry could not be reached)"}}
}

// dockerHasAnother notices a tag that has been built or pulled again on this machine.
func (b *Builder) dockerHasAnother(ctx context.Context, ref name.Reference, digest string) bool {
	if b.options.Engine == nil {
		return false
	}
	local, found, _ := b.options.Engine.Inspect(ctx, ref.String()) // The next use of a broken engine tells of it.
	return found && !slices.ContainsFunc(local.Digests, func(known string) bool { return strings.HasSuffix(known, "@"+digest) })
}

func (b *Builder) tagFile(ref name.Reference) string {
	return tagFile(b.options.Workspace.CacheDir, ref)
}

func tagFile(cacheDir string, ref name.Reference) string {
	key := sha256.Sum256([]byte(ref.Name()))
	return filepath.Join(cacheDir, tagsDir, fmt.Sprintf("%x", key[:12]))
}

// writeTag ignores errors, since a file that is absent or cut short only costs a request.
func writeTag(file string, digest name.Digest) {
	_ = os.MkdirAll(filepath.Dir(file), 0o755)
	_ = os.WriteFile(file, []byte(digest.Name()), 0o644)
}

// RememberPulled notes an image that Docker has pulled for a run. It counts for HasReachedDockerHub
// only if it has a digest, since Docker may have come by a tag without a registry.
func RememberPulled(cacheDir, ref string) {
	if pinned, err := name.NewDigest(ref); err == nil && pinned.RegistryStr() == name.DefaultRegistry {
		writeTag(tagFile(cacheDir, pinned), pinned)
	}
}

func readTag(file string) (_ name.Digest, ok bool) {
	content, _ := os.ReadFile(file)
	digest, err := name.NewDigest(string(content))
	return digest, err == nil
}

// KeptTags returns the files in which a cache remembers tags.
func KeptTags(cacheDir string) (files []string) {
	entries, _ := os.ReadDir(filepath.Join(cacheDir, tagsDir))
	for _, entry := range entries {
		file := filepath.Join(cacheDir, tagsDir, entry.Name())
		if !cachedir.IsKey(entry.Name()) {
			continue
		}
		if _, ok := readTag(file); ok {
			files = append(files, file)
		}
	}
	return files
}

// HasReachedDockerHub reports whether a run with this cache has resolved one of Docker Hub's tags, or
// has made nodes from one of its images.
func HasReachedDockerHub(cacheDir string) bool {
	return slices.ContainsFunc(KeptTags(cacheDir), func(file string) bool {
		digest, _ := readTag(file)
		return digest.RegistryStr() == name.DefaultRegistry
	})
}
