package overlay2

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/trainyard-ci/trainyard/harness/internal/image/archive/archivetest"
)

// split has the raw pieces "<", "|" and ">", around a folder and two files, one with the name "\xe9".
var split = archivetest.Gzip([]byte(`{"type":2,"payload":"PA=="}
{"type":1,"name":"dir/","payload":null}
{"type":1,"name":"../dir/a","size":3,"payload":"AAAAAAAAAAA="}
{"type":2,"payload":"fA=="}
{"type":1,"name_raw":"6Q==","size":2,"payload":"AAAAAAAAAAA="}
{"type":2,"payload":"Pg=="}
`))

func TestATarIsPutTogether(t *testing.T) {
	size, names, err := measure(split)
	if err != nil || size != 8 || names.String() != "./dir/a\x00./\xe9\x00" {
		t.Fatalf("measured %d bytes in %q, %v", size, names, err)
	}
	var tar strings.Builder
	if err := assemble(&tar, split, iotest.OneByteReader(strings.NewReader("aaabb"))); err != nil || tar.String() != "<aaa|bb>" {
		t.Errorf("assembled %q, %v", tar.String(), err)
	}
}

func TestDamageIsAnError(t *testing.T) {
	if err := assemble(io.Discard, split, strings.NewReader("aaab")); err == nil {
		t.Error("no error for files that are too short")
	}
	for _, damaged := range [][]byte{nil, split[:len(split)/2], archivetest.Gzip(bytes.Repeat([]byte("x"), 9))} {
		if _, _, err := measure(damaged); err == nil {
			t.Errorf("no error for %q", damaged)
		}
	}
}
