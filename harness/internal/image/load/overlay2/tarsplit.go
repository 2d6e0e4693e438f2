package overlay2

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/klauspost/compress/gzip"
)

// The tar-split library opens each file by itself, which here would be a round trip to the engine for each.

// entry is a line of a tar-split file: either bytes of the tar, or the file whose content comes next.
type entry struct {
	Type    int
	Name    string
	NameRaw []byte `json:"name_raw"` // for a name that is not UTF-8
	Size    int64
	Payload []byte // for a file, its checksum
}

const fileEntry = 1

func eachEntry(split []byte, do func(entry) error) error {
	plain, err := gzip.NewReader(bytes.NewReader(split))
	for lines := json.NewDecoder(plain); err == nil; {
		var e entry
		if err = lines.Decode(&e); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = do(e)
		}
	}
	return fmt.Errorf("assemble a layer from its tar-split file: %w", err)
}

// measure returns the tar's size, and the names of the files that have content, each ended by NUL.
func measure(split []byte) (size int64, names *bytes.Buffer, err error) {
	names = new(bytes.Buffer)
	err = eachEntry(split, func(e entry) error {
		if e.Type != fileEntry {
			size += int64(len(e.Payload))
		} else if size += e.Size; e.Size > 0 {
			names.WriteString("." + path.Clean("/"+cmp.Or(string(e.NameRaw), e.Name)) + "\x00")
		}
		return nil
	})
	return size, names, err
}

// assemble writes the tar, given the contents of measure's files one after another. It writes large
// chunks, since each is a system call in three programs.
func assemble(to io.Writer, split []byte, contents io.Reader) error {
	tar := bufio.NewWriterSize(to, 256<<10)
	return cmp.Or(eachEntry(split, func(e entry) (err error) {
		if e.Type != fileEntry {
			_, err = tar.Write(e.Payload)
		} else if _, err = io.CopyN(tar, contents, e.Size); errors.Is(err, io.EOF) {
			err = errors.New("its files are shorter than its tar says")
		}
		return err
	}), tar.Flush())
}
