package source

// Checkout returns the folder that Resolve would test, or "" if it would fail or take a release.
func (r Request) Checkout() string {
	chosen, _ := r.choose()
	return chosen.dir
}
