package build

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

// hashContext writes to hash all that BuildKit would be sent of a folder, times and owners aside.
func hashContext(ctx context.Context, hash io.Writer, root string, ignore []byte) error {
	patterns, err := ignorefile.ReadAll(bytes.NewReader(ignore))
	if err != nil {
		return invalidIgnoreFile(err)
	}
	matcher, err := patternmatcher.New(patterns)
	if err != nil {
		return invalidIgnoreFile(err)
	}
	add := hashEntries(hash)
	parents := map[string]patternmatcher.MatchInfo{}
	return walk(ctx, root, func(relative string, entry fs.DirEntry) error {
		if relative == "." {
			return nil
		}
		ignored, match, err := matcher.MatchesUsingParentResults(relative, parents[filepath.Dir(relative)])
		if err != nil {
			return invalidIgnoreFile(err)
		}
		if entry.IsDir() {
			parents[relative] = match
			if ignored && !hasExceptionBelow(matcher, relative) {
				return fs.SkipDir
			}
		}
		if ignored {
			return nil
		}
		return readEntry(filepath.Join(root, relative), entry, func(header tar.Header, content io.Reader) error {
			header.Name = relative
			return add(header, content)
		})
	})
}

// hasExceptionBelow reports whether a "!" pattern might match something in an ignored folder.
func hasExceptionBelow(matcher *patternmatcher.PatternMatcher, dir string) bool {
	return slices.ContainsFunc(matcher.Patterns(), func(pattern *patternmatcher.Pattern) bool {
		text := pattern.String()
		if wildcard := strings.IndexAny(text, `*?[\`); wildcard >= 0 && strings.HasPrefix(dir, text[:wildcard]) {
			return pattern.Exclusion()
		}
		return pattern.Exclusion() && strings.HasPrefix(text, dir+"/")
	})
}

func invalidIgnoreFile(err error) error {
	return fault.Change("its .dockerignore is not valid: %w", err)
}
