package main

import (
	"encoding/xml"
	"os"
	"time"
)

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Seconds float64       `xml:"time,attr"`
	Failure *junitFailure `xml:"failure"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
}

func newJUnitCase(name string, took time.Duration, err error) junitCase {
	result := junitCase{Name: name, Seconds: took.Round(time.Millisecond).Seconds()}
	if err != nil {
		result.Failure = &junitFailure{Message: err.Error()}
	}
	return result
}

func (s junitSuite) write(file string) error {
	text, err := xml.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(file, append([]byte(xml.Header), text...), 0o644)
}
