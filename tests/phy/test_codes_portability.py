"""The kernels use vector instructions, and give the same bits on a CPU that has only the baseline ones.

The same code is also lowered for ARM, though not run there.
"""

import os
import platform
import re
import subprocess
import sys

import pytest

PROGRAM = """
import hashlib
import numpy as np
from semlink.phy.codes import CODES, ldpc_kernels, nr_kernels, polar_kernels
from semlink.phy.codes.nr_ldpc import NrLdpcCode

digest = hashlib.sha256()
for code in (*map(CODES.get, ("ldpc-648-5/6", "ldpc-1944-1/2", "polar-1/32", "polar-3/4")), NrLdpcCode(0.5)):
    rng = np.random.default_rng(0)
    coded = code.encode(rng.integers(0, 2, (8, 1500), np.uint8))
    digest.update(code.decode(code.rate * (1 - 2.0 * coded) + rng.normal(size=coded.shape), 1500).tobytes())
print(digest.hexdigest())
"""
LISTING = """
import re
import llvmlite.binding as llvm

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
arm = llvm.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine()
for kernel in (ldpc_kernels.decode, nr_kernels.decode, polar_kernels.decode):
    print(kernel.inspect_asm(kernel.signatures[0]))
    portable = re.sub(r"(?m)^target (triple|datalayout).*", "", kernel.inspect_llvm(kernel.signatures[0]))
    # By now the x86 back end has rewritten numba's reference counting, which is no part of the kernel.
    print(arm.emit_assembly(llvm.parse_assembly(portable.replace("llvm.x86.atomic", "reference_count"))))
"""


@pytest.mark.slow
def test_a_generic_cpu_gives_the_same_bits_with_vector_instructions(tmp_path, capsys):
    # An empty cache forces a compilation, without which there is no listing.
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    generic = subprocess.check_output([sys.executable, "-c", PROGRAM + LISTING], env=environment, text=True)
    exec(PROGRAM, {})
    assert generic.startswith(capsys.readouterr().out)
    assert re.search(r"smin\s+v\d+\.8h", generic) and re.search(r"smin\s+v\d+\.4s", generic), "no NEON"
    assert re.search(r"sqadd\s+v\d+\.16b", generic), "no NEON for bytes"
    if platform.machine().lower() not in ("x86_64", "amd64"):
        pytest.skip("the instruction names are x86's")
    assert "pminsw" in generic and "pcmpgtd" in generic and "paddsb" in generic
    assert not re.search(r"%[yz]mm", generic)
