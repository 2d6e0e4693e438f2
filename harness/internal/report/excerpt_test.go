package report

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func filler(lines int) string { return strings.Repeat("    status: unchanged\n", lines) }

func TestAnExcerptKeepsTheAnswerWhereverItIs(t *testing.T) {
	if testing.Short() {
		t.Skip("works through megabytes of text")
	}
	t.Parallel()
	for _, answer := range []string{
		"    a_test.go:7: no pod came\n--- FAIL: TestA (1s)",
		"--- FAIL: TestA (1s)\n    a_test.go:7: no pod came",
		"panic: assignment to entry in nil map",
		"to equal\n    <string>: Succeeded",
		"RuntimeError: mat1 and mat2 shapes cannot be multiplied",
	} {
		for _, before := range []int{0, 3, 498, 499, 500, 20_000} {
			for _, after := range []int{0, 3, 20_000} {
				text := "Expected\n" + filler(before) + answer + "\n" + filler(after) + "the end"
				for _, most := range []int{5, 30} {
					got := Excerpt(text, most)
					if !strings.HasPrefix(got, "Expected") || !strings.Contains(got, answer) || !strings.HasSuffix(got, "the end") || strings.Count(got, "\n") >= most {
						t.Fatalf("%d lines of %d, %q and %d:\n%s", most, before, answer, after, got)
					}
				}
				if got := Shorten(text, 1000); !strings.Contains(got, answer) || len(got) > 1000 {
					t.Fatalf("1000 bytes of %d, %q and %d:\n%s", before, answer, after, got)
				}
			}
		}
	}
}

func TestAnExcerptOfAnExcerptCountsAllThatIsLeftOut(t *testing.T) {
	t.Parallel()
	if got := Excerpt(Excerpt("first\n"+filler(500)+"last", 40), 2); got != "first [… 500 lines left out]\nlast" {
		t.Errorf("got %q", got)
	}
}

func TestALongLineKeepsItsEndsAndItsError(t *testing.T) {
	t.Parallel()
	const answer = `"error":"the job is invalid"`
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		before, after := random.IntN(700), random.IntN(700)
		got := Excerpt("start "+strings.Repeat("é", before)+answer+strings.Repeat("é", after)+" end", 1)
		if !strings.HasPrefix(got, "start ") || !strings.Contains(got, answer) || !strings.HasSuffix(got, " end") || len(got) > 900 || !utf8.ValidString(got) {
			t.Fatalf("between %d and %d: %s", before, after, got)
		}
	}
}

func TestACutLeavesNoPartOfAToken(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdefghij"
	for shift := range len(token) {
		got := Excerpt(strings.Repeat("x", shift)+strings.Repeat(" "+token, 100)+" "+strings.Repeat("x", shift), 1)
		if rest := strings.ReplaceAll(got, token, ""); strings.Contains(rest, " 01") || strings.Contains(rest, "j") {
			t.Fatal(got)
		}
	}
}

func TestManyFailuresAreSummedUpByCause(t *testing.T) {
	t.Parallel()
	r := &Report{Result: Failed}
	for i := range 3000 {
		r.Specs = append(r.Specs, Spec{Suite: "s", Name: fmt.Sprint("case ", i), State: SpecFailed, Message: fmt.Sprintf("job %d is Running, not Succeeded\n%s", i, filler(50))})
	}
	r.Specs = append(r.Specs, Spec{Suite: "s", Name: "the odd one", State: SpecFailed, Message: "Expected\n" + filler(900) + "to be empty\n" + filler(900)})
	wantInOrder(t, written(t, r, "summary.md"), "case 2\n", "2997 more failed in the same way", "the odd one", "to be empty", "the full text is in report.json")
	wantInOrder(t, written(t, r, "report.html"), "(3000 failed)", "(1 failed)", "s: case 0", "s: the odd one", "to be empty", "s: case 1")
}
