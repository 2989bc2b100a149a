"""Damaged IDX and model files, read under a memory cap: an error or a result, and nothing else."""

import sys
from pathlib import Path

import pytest
from samples import run_python

FUZZ = """
import gzip, io, json, random, re, resource, struct, sys, zipfile
from pathlib import Path
import numpy as np, covey, covey.result, scipy.linalg
from covey.inputs.images.idx import read_idx

random.seed(0)
models = [file.read_bytes() for file in sorted(Path({models!r}).glob("*/*.covey"))]
path = Path({folder!r}, "fuzzed")
for model in models:
    path.write_bytes(model)
    covey.load(path)
held = int(open("/proc/self/status").read().split("VmData:")[1].split()[0]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (held + 300_000_000,) * 2)

def scrambled(data):
    data = bytearray(data)
    for _ in range(random.randint(1, 4)):
        at = random.randrange(min(len(data), random.choice([20, 130, len(data)])))
        odd = random.choice([b"\\xff" * 4, b"", random.randbytes(1)])
        data[at : at + random.choice([0, 1, 1, 4])] = odd
    return bytes(data)

def inflated(data):
    number = random.choice(list(re.finditer(rb"[0-9]+", data[:20000])))
    odd = random.choice([b"0", b"-1", b"2147483648", b"900000000", b"9" * 18, b"1e999", b"null"])
    return data[: number.start()] + odd + data[number.end() :]

def repacked(model):
    source, packed = zipfile.ZipFile(io.BytesIO(model)), io.BytesIO()
    victim = random.choice([*source.namelist(), *["model.json"] * 5])
    with zipfile.ZipFile(packed, "w") as archive:
        for name in source.namelist():
            change = random.choice([scrambled, inflated]) if name == victim else bytes
            archive.writestr(name, change(source.read(name)))
    return packed.getvalue()

idx = struct.pack(">4B3I", 0, 0, 8, 3, 5, 4, 4) + bytes(80)
refused = 0
for turn in range(2400):
    model = random.choice(models)
    read, data = [
        (read_idx, scrambled(idx)),
        (read_idx, random.choice([scrambled(gzip.compress(idx)), gzip.compress(scrambled(idx))])),
        (covey.load, scrambled(model)),
        (covey.load, repacked(model)),
    ][turn % 4]
    path.write_bytes(data)
    try:
        read(path)
    except ValueError as error:
        assert str(path) in str(error) and "allocate" not in str(error), error
        refused += 1
print(refused)
"""


@pytest.mark.native_only
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_damage_never_crashes_or_takes_memory(tmp_path):
    models = Path(__file__).parent / "models"
    assert int(run_python(FUZZ.format(models=str(models), folder=str(tmp_path)))) > 1500
