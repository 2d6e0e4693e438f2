package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/docker/go-units"
)

// choiceValue is a flag that takes one of a few words.
type choiceValue struct {
	value   string
	choices []string
}

func (c *choiceValue) String() string { return c.value }
func (c *choiceValue) Type() string   { return strings.Join(c.choices, "|") }

func (c *choiceValue) Set(text string) error {
	if !slices.Contains(c.choices, text) {
		return fmt.Errorf("the choices are %s", strings.Join(c.choices, ", "))
	}
	c.value = text
	return nil
}

// sizeValue is a flag that takes a number of bytes, such as 1.5GB or 512Mi.
type sizeValue int64

func (s *sizeValue) Type() string { return "SIZE" }

func (s *sizeValue) String() string {
	if *s == 0 {
		return ""
	}
	return units.HumanSize(float64(*s))
}

func (s *sizeValue) Set(text string) error {
	parse := units.FromHumanSize
	if unit := strings.TrimSuffix(strings.ToLower(text), "b"); strings.HasSuffix(unit, "i") {
		parse, text = units.RAMInBytes, unit+"b"
	}
	size, err := parse(text)
	if err != nil || size <= 0 {
		return errors.New("give a size above zero, such as 800MB or 10GiB")
	}
	*s = sizeValue(size)
	return nil
}
