package box

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"runtime"
)

// PauseImage holds the process that keeps a pod's namespaces open between its containers.
const PauseImage = "skiff.local/pause:1"

// pauseCode is that whole program, for each processor. It ignores SIGCHLD, so that the
// kernel reaps the orphans of a pod that shares its process namespace, and sleeps until
// it is killed. Written out like this it needs no registry and no compiler, and costs a
// pod a few pages of memory.
var pauseCode = map[string]struct {
	machine elf.Machine
	code    any
}{
	"amd64": {elf.EM_X86_64, []byte{
		0x31, 0xc0, 0x50, 0x50, 0x50, 0x6a, 0x01, // push {SIG_IGN, 0, 0, 0}
		0xbf, 17, 0, 0, 0, // mov edi, SIGCHLD
		0x48, 0x89, 0xe6, // mov rsi, rsp
		0x31, 0xd2, // xor edx, edx
		0x41, 0xba, 8, 0, 0, 0, // mov r10d, 8
		0xb0, 13, 0x0f, 0x05, // rt_sigaction
		0xb8, 34, 0, 0, 0, 0x0f, 0x05, // pause
		0xeb, 0xf7, // and again
	}},
	"arm64": {elf.EM_AARCH64, []uint32{
		0xd2800020, 0xa9bf7fff, 0xa9bf7fe0, // push {SIG_IGN, 0, 0, 0}
		0xd2800220, 0x910003e1, 0xd2800002, 0xd2800103, // x0..x3 = SIGCHLD, sp, 0, 8
		0xd28010c8, 0xd4000001, // rt_sigaction
		0xd2800000, 0xd2800001, 0xd2800003, // x0, x1, x3 = 0
		0xd2800928, 0xd4000001, // ppoll, on nothing and for ever
		0x17fffffb, // and again
	}},
}

// pauseProgram wraps the code in the least that Linux will run: one header, one segment.
func pauseProgram() []byte {
	const base, headerSize, segmentSize = 0x400000, 64, 56
	pause := pauseCode[runtime.GOARCH]
	size := uint64(headerSize + segmentSize + binary.Size(pause.code))
	var program []byte
	for _, part := range []any{
		elf.Header64{
			Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
			Type:  uint16(elf.ET_EXEC), Machine: uint16(pause.machine), Version: uint32(elf.EV_CURRENT),
			Entry: base + headerSize + segmentSize, Phoff: headerSize, Ehsize: headerSize, Phentsize: segmentSize, Phnum: 1,
		},
		elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Vaddr: base, Filesz: size, Memsz: size, Align: 0x10000},
		pause.code,
	} {
		program, _ = binary.Append(program, binary.LittleEndian, part) // each part has a fixed size
	}
	return program
}

// pauseArchive is PauseImage as `docker save` would write it.
func pauseArchive() []byte {
	layer := archive(file{"pause", pauseProgram()})
	return archive(
		file{"layer.tar", layer},
		file{"config.json", fmt.Appendf(nil, `{"architecture":%q,"os":"linux","config":{"Entrypoint":["/pause"],"User":"65535:65535"},`+
			`"rootfs":{"type":"layers","diff_ids":["sha256:%x"]}}`, runtime.GOARCH, sha256.Sum256(layer))},
		file{"manifest.json", fmt.Appendf(nil, `[{"Config":"config.json","RepoTags":[%q],"Layers":["layer.tar"]}]`, PauseImage)},
	)
}

type file struct {
	name    string
	content []byte
}

func archive(files ...file) []byte {
	var out bytes.Buffer // it takes every write
	w := tar.NewWriter(&out)
	for _, f := range files {
		_ = w.WriteHeader(&tar.Header{Name: f.name, Mode: 0o755, Size: int64(len(f.content))})
		_, _ = w.Write(f.content)
	}
	_ = w.Close()
	return out.Bytes()
}
