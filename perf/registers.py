"""Compile the product kernels for a processor, and see that each tile stays in its registers.

python perf/registers.py [avx512 | avx2]

Nothing is run, so this machine needs to be x86-64, but not to have those instructions.
"""

import os
import re
import sys

AVX2 = "+sse2,+sse4.2,+avx,+avx2,+fma"
PROCESSORS = {
    "avx2": ("haswell", AVX2),
    "avx512": ("skylake-avx512", f"{AVX2},+avx512f,+avx512vl,+avx512dq,+avx512bw"),
}


def tile_loops(assembly: str) -> list[str]:
    """The loops of one basic block that do at least a tile's multiply-adds."""
    loops = re.findall(r"^(\.LBB\w+):\n((?:\t.*\n)*?)\tj\w+\t\1\n", assembly, re.MULTILINE)
    return [body for _, body in loops if body.count("vfmadd") >= 12]


def main() -> None:
    name, features = PROCESSORS[sys.argv[1] if len(sys.argv) > 1 else "avx512"]
    os.environ.update(NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features)  # before Numba loads
    from nsbench.kernels import tiles

    matrix, vector = "float32[:, ::1]", "float32[::1]"
    signatures = {
        tiles.multiply_and_finish: (matrix, matrix, matrix, vector, matrix, "boolean"),
        tiles.add_weight_gradients: (matrix, matrix, matrix, vector),
    }
    for routine, arguments in signatures.items():
        routine.compile(f"void({', '.join(arguments)})")
        for body in tile_loops(routine.inspect_asm(routine.signatures[0])):
            registers = set(re.findall(r"%([yz]mm\d+)", body))
            spills = re.findall(r"(?=.*mm\d).*\(%rsp\).*", body)
            print(
                f"{routine.__name__}: {body.count('vfmadd')} multiply-adds in "
                f"{len(body.splitlines())} instructions, {len(registers)} {min(registers)[:3]} "
                f"registers, {len(spills)} spills"
            )


if __name__ == "__main__":
    main()
