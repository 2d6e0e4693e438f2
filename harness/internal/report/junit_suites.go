package report

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// ginkgoProperties are the properties with which Ginkgo says that a suite's passes prove nothing.
var ginkgoProperties = map[[2]string]string{
	{"SuiteHasProgrammaticFocus", "true"}: "some specs are focused in the code, as with FIt, so the others did not run",
	{"DryRun", "true"}:                    "this was a dry run, in which every spec passes",
}

// openSuite is a testsuites or testsuite element that is being read.
type openSuite struct {
	element xml.StartElement
	// These count the cases before it, and the failed and the skipped among them.
	casesBefore, failedBefore, skippedBefore int
	// problems are the failures that it has outside any case.
	problems     []junitNote
	ginkgoFailed bool
}

func attribute(element xml.StartElement, name string) string {
	for _, attr := range element.Attr {
		if attr.Name.Local == name {
			return attr.Value
		}
	}
	return ""
}

// declared adds up some of the counts that a suite states. One that cannot be read is 0.
func (s *openSuite) declared(names ...string) (sum int) {
	for _, name := range names {
		count, _ := strconv.ParseInt(attribute(s.element, name), 10, 32)
		sum += max(0, int(count))
	}
	return sum
}

// contradiction says how a suite's own account belies its cases, none of which failed. Other
// differences are normal: pytest counts subtests that it does not list.
func (s *openSuite) contradiction(cases, skipped int) string {
	failures, tests, skips := s.declared("failures", "errors"), s.declared("tests"), s.declared("skipped", "disabled")
	switch {
	case failures > 0:
		return fmt.Sprintf("the JUnit report counts %s, but no test case failed", Plural(failures, "failure"))
	case s.ginkgoFailed:
		return "Ginkgo says that the suite failed, though no spec did"
	case cases == 0 && tests > skips:
		return fmt.Sprintf("the JUnit report counts %s, but lists none", Plural(tests, "test"))
	case tests > 0 && s.declared("skipped") >= tests && cases > 0 && skipped == 0:
		return "the JUnit report counts every test as skipped, but no test case is marked as skipped"
	}
	return ""
}

// junitReader gathers the test cases of a file, however its suites are nested.
type junitReader struct {
	specs  []Spec
	states map[SpecState]int
	open   []*openSuite
}

// junitSpecs returns a spec for each testcase element, and one for each suite that failed outside them.
func junitSpecs(in io.Reader) ([]Spec, error) {
	data, err := readLimited(in, maxJUnitBytes)
	if err == nil {
		data, err = asUTF8(data)
	}
	if err != nil {
		return nil, err
	}
	reader, started := junitReader{states: map[SpecState]int{}}, false
	for decoder := xml.NewDecoder(bytes.NewReader(data)); ; {
		token, err := decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && !started:
			return nil, errors.New("it holds no XML")
		case errors.Is(err, io.EOF):
			return reader.specs, nil
		case err != nil:
			return nil, err
		}
		switch element := token.(type) {
		case xml.StartElement:
			if err := reader.enter(decoder, element); err != nil {
				return nil, err
			}
			started = true
		case xml.EndElement:
			if isSuite(element.Name) {
				reader.leave()
			}
		}
	}
}

func isSuite(name xml.Name) bool { return name.Local == "testsuites" || name.Local == "testsuite" }

func (r *junitReader) add(spec Spec) {
	r.specs = append(r.specs, spec)
	r.states[spec.State]++
}

func (r *junitReader) enter(decoder *xml.Decoder, element xml.StartElement) error {
	if isSuite(element.Name) {
		r.open = append(r.open, &openSuite{element: element.Copy(), casesBefore: len(r.specs), failedBefore: r.states[SpecFailed], skippedBefore: r.states[SpecSkipped]})
		return nil
	}
	if len(r.open) == 0 {
		return fmt.Errorf("it starts with <%s>, not <testsuites> or <testsuite>", element.Name.Local)
	}
	suite := r.open[len(r.open)-1]
	switch element.Name.Local {
	case "testcase":
		var c junitCase
		err := decoder.DecodeElement(&c, &element)
		r.add(c.spec())
		return err
	case "error", "failure":
		var problem junitNote
		err := decoder.DecodeElement(&problem, &element)
		suite.problems = append(suite.problems, problem)
		return err
	case "property":
		property := [2]string{attribute(element, "name"), attribute(element, "value")}
		if problem, ok := ginkgoProperties[property]; ok {
			suite.problems = append(suite.problems, junitNote{Message: problem})
		}
		suite.ginkgoFailed = suite.ginkgoFailed || property == [2]string{"SuiteSucceeded", "false"}
	}
	return nil
}

func (r *junitReader) leave() {
	suite := r.open[len(r.open)-1]
	r.open = r.open[:len(r.open)-1]
	if len(suite.problems) == 0 && r.states[SpecFailed] == suite.failedBefore {
		if problem := suite.contradiction(len(r.specs)-suite.casesBefore, r.states[SpecSkipped]-suite.skippedBefore); problem != "" {
			suite.problems = []junitNote{{Message: problem}}
		}
	}
	if len(suite.problems) > 0 {
		r.add(junitCase{Classname: cmp.Or(attribute(suite.element, "name"), "the suite"), Name: outsideCases, Errors: suite.problems}.spec())
	}
}
