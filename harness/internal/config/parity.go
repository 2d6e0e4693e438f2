package config

import "slices"

// Parity holds the settings of the parity command.
type Parity struct {
	// The components to compare. Default: each that has both `helm` and `kustomize`.
	Components []string `json:"components,omitempty"`
	// Differences between the chart and the overlay that are not drift, under names of your choice.
	Accepted map[string]AcceptedDifference `json:"accepted,omitempty"`
}

// AcceptedDifference excuses one difference. All but Reason must be exactly as parity prints them.
type AcceptedDifference struct {
	// The object, exactly as `parity` prints it.
	Object string `json:"object"`
	// The field, exactly as printed.
	Field string `json:"field"`
	// The chart's value, exactly as printed.
	Chart string `json:"chart"`
	// The overlay's value, exactly as printed.
	Overlay string `json:"overlay"`
	// Why the difference is acceptable.
	Reason string `json:"reason"`
}

// InChart finds a component's objects in the chart of another.
type InChart struct {
	// The component whose chart has the objects.
	Component string `json:"component"`
	// The values that turn the objects on.
	Values map[string]any `json:"values,omitempty"`
	// The condition under which the chart has the objects.
	When *Condition `json:"when,omitempty"`
}

// ComponentsInChart names those whose overlay is compared with a part of a component's chart.
func (c *Config) ComponentsInChart(of string) []string {
	return slices.DeleteFunc(names(c.Components), func(name string) bool {
		component := c.Components[name]
		return component.InChart == nil || component.InChart.Component != of || component.Kustomize == nil
	})
}

// ParityComponents names the components whose chart and overlay are compared.
func (c *Config) ParityComponents() []string {
	return slices.DeleteFunc(names(c.Components), func(name string) bool {
		return !c.Components[name].installsBothWays() || len(c.Parity.Components) > 0 && !slices.Contains(c.Parity.Components, name)
	})
}

func (c Component) installsBothWays() bool { return c.Helm != nil && c.Kustomize != nil }

func (v *validator) checkParity(parity Parity, at setting) {
	referAll(v, at.key("components"), parity.Components, "components", v.config.Components)
	for i, name := range parity.Components {
		if component, ok := v.config.Components[name]; ok && !component.installsBothWays() {
			v.refuse(at.key("components").index(i), "Add the missing key to the component, or remove the component from this list.", "%s does not have both helm and kustomize", name)
		}
	}
}
