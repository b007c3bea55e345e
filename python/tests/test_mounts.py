"""File systems without hard links, as a preloaded library makes the local one look."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import lakevec
from oracle import table_files

PROGRAM = Path(sys.executable).with_name("lakevec")
SHIM = r"""
#define _GNU_SOURCE
#include <errno.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is(const char* mount) { return strcmp(getenv("MOUNT"), mount) == 0; }

int linkat(int a, const char* from, int b, const char* to, int flags) {
  errno = EPERM;
  return -1;
}

int renameat2(int a, const char* from, int b, const char* to, unsigned flags) {
  if (flags != 0 && is("rejects the flag")) {
    errno = EINVAL;
    return -1;
  }
  return syscall(SYS_renameat2, a, from, b, to, is("ignores the flag") ? 0 : flags);
}

int fstatfs(int fd, struct statfs* out) {
  const int status = syscall(SYS_fstatfs, fd, out);
  if (is("fuse")) out->f_type = FUSE_SUPER_MAGIC;
  return status;
}
"""


@pytest.fixture(scope="module")
def run_on(tmp_path_factory):
    library = tmp_path_factory.mktemp("shim") / "shim.so"
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(command, input=SHIM, text=True, check=True)

    def run(mount, *arguments):
        environment = os.environ | {"LD_PRELOAD": str(library), "MOUNT": mount}
        return subprocess.run(
            [PROGRAM, *arguments],
            input='{"id": 5}',
            env=environment,
            capture_output=True,
            text=True,
        )

    return run


def test_a_rename_that_refuses_to_replace_will_do(path, run_on):
    for command in (["create", path, "-"], ["tag", path, "a"], ["delete", path, "--key", "5"]):
        assert run_on("honours the flag", *command).returncode == 0
    assert run_on("honours the flag", "restore", path, "--tag", "a").returncode == 0
    assert run_on("honours the flag", "tag", path, "a").returncode != 0
    table = lakevec.open(path)
    assert (len(table), table.verify().problems, table.verify().notes) == (1, [], [])


@pytest.mark.parametrize("mount", ["ignores the flag", "rejects the flag", "fuse"])
def test_any_other_mount_is_only_read(path, run_on, mount):
    lakevec.create(path, {"id": [1]})
    before = table_files(path.parent)
    for command in (
        ["upsert", path, "-"],
        ["tag", path, "a"],
        ["alter", path, "--add-column", "x", "INT"],
        ["create", path.with_name("new"), "-"],
    ):
        done = run_on(mount, *command)
        assert done.returncode != 0
        assert "lakevec only reads there" in done.stderr
        assert "may or may not" not in done.stderr
    assert table_files(path.parent) == before
    assert run_on(mount, "scan", path, "--format", "csv").stdout.split() == ["id", "1"]
