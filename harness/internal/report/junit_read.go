package report

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard-ci/trainyard/harness/internal/fault"
)

// ginkgoSuiteNode matches the set-up and tear-down steps that Ginkgo lists as test cases.
var ginkgoSuiteNode = regexp.MustCompile(`(^| )\[((Synchronized|Report)?(Before|After)Suite|DeferCleanup \(Suite\))\]`)

// IsSuiteStep says that ReadJUnit returns a spec of this name only when it has failed.
func IsSuiteStep(name string) bool { return ginkgoSuiteNode.MatchString(name) }

// ReadJUnit returns the test cases of a JUnit file as specs of a suite. A spec is named by its
// class and its name, and a name that repeats is numbered.
func ReadJUnit(r io.Reader, suite string) ([]Spec, error) {
	cases, err := junitCases(r)
	if err != nil {
		return nil, fault.Change("read the JUnit report of suite %s: %w", suite, err)
	}
	var specs []Spec
	uses := map[string]int{}
	for _, c := range cases {
		spec := c.spec()
		// Counted as passes, these would hide that no spec ran.
		if spec.State != SpecFailed && IsSuiteStep(c.Name) {
			continue
		}
		for name := spec.Name; uses[spec.Name] > 0; {
			uses[name]++
			spec.Name = fmt.Sprintf("%s (%d)", name, uses[name])
		}
		uses[spec.Name] = 1
		spec.Suite, spec.ID = suite, SpecID(suite, spec.Name)
		specs = append(specs, spec)
	}
	return specs, nil
}

// junitCases returns every testcase element, however its suites are nested.
func junitCases(r io.Reader) ([]junitCase, error) {
	data, err := readLimited(r)
	if err != nil {
		return nil, err
	}
	var cases []junitCase
	var root string
	for decoder := xml.NewDecoder(bytes.NewReader(data)); ; {
		token, err := decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && root == "":
			return nil, errors.New("it holds no XML")
		case errors.Is(err, io.EOF):
			return cases, nil
		case err != nil:
			return nil, err
		}
		element, ok := token.(xml.StartElement)
		if !ok {
			continue
		}
		if root = cmp.Or(root, element.Name.Local); root != "testsuites" && root != "testsuite" {
			return nil, fmt.Errorf("it starts with <%s>, not <testsuites> or <testsuite>", root)
		}
		if element.Name.Local == "testcase" {
			var c junitCase
			if err := decoder.DecodeElement(&c, &element); err != nil {
				return nil, err
			}
			cases = append(cases, c)
		}
	}
}

func (c junitCase) spec() Spec {
	spec := Spec{Name: strings.TrimSpace(c.Classname + " " + c.Name), State: SpecPassed}
	// A time that cannot be read is no reason to lose a result.
	if seconds, err := strconv.ParseFloat(c.Time, 64); err == nil && seconds > 0 && !math.IsInf(seconds, 0) {
		spec.Seconds = seconds
	}
	notes := slices.Concat(c.Failures, c.Errors)
	if len(notes) > 0 {
		spec.State = SpecFailed
	} else if notes = c.Skipped; len(notes) > 0 {
		spec.State = SpecSkipped
	}
	var messages []string
	for _, n := range notes {
		headline, text := strings.TrimSpace(n.Message), strings.TrimSpace(n.Text)
		if !strings.HasPrefix(text, headline) {
			text = headline + prefixed("\n", text)
		}
		messages = append(messages, text)
	}
	spec.Message = clip(strings.Join(messages, "\n\n"), maxMessageBytes)
	return spec
}
