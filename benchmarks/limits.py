"""What a step has to do, and how fast this machine could do it at best."""

import ctypes
import itertools
import mmap
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import gguf
import numpy as np


@dataclass(frozen=True)
class Work:
    """The matrices that one row meets: of experts the active ones, and no MTP layer."""

    n_weights: float
    n_bytes: float

    @classmethod
    def of_model(cls, path: Path) -> Work:
        file = gguf.GGUFReader(path)
        architecture = file.fields["general.architecture"].contents()

        def number(key: str) -> int:
            field = file.get_field(f"{architecture}.{key}")
            return int(field.contents()) if field else 0

        n_layers = number("block_count") - number("nextn_predict_layers")
        tied = all(tensor.name != "output.weight" for tensor in file.tensors)
        used = (*(f"blk.{i}." for i in range(n_layers)), "token_embd." if tied else "output.")
        active = number("expert_used_count") / max(number("expert_count"), 1)
        shares = [
            (tensor, active if "_exps." in tensor.name else 1)
            for tensor in file.tensors
            if len(tensor.shape) > 1 and tensor.name.startswith(used)
        ]
        return cls(
            sum(int(tensor.n_elements) * share for tensor, share in shares),
            sum(int(tensor.n_bytes) * share for tensor, share in shares),
        )


class Machine:
    """Both limits drift on a shared machine, so measure them next to what they are to judge."""

    _SIZE = 1 << 30

    def __init__(self, n_threads: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            library, source = Path(folder, "limits.so"), Path(__file__).with_suffix(".c")
            options = ["-O2", "-fopenmp", "-shared", "-fPIC"]
            subprocess.run(["cc", *options, source, "-o", library], check=True)
            self._library = ctypes.CDLL(str(library))
        self._n_threads = n_threads
        memory = mmap.mmap(-1, self._SIZE, flags=mmap.MAP_PRIVATE)
        memory.madvise(mmap.MADV_HUGEPAGE)
        self._bytes = np.frombuffer(memory, np.uint8)
        self._bytes[:] = 1
        ways = [*itertools.product((1, 2, 4, 8), (0, 512, 2048, 4096))]
        ways.sort(key=lambda way: -median(self._read_rate(*way) for _ in range(5)))
        self._best_ways = ways[:3]

    def bandwidth(self) -> float:
        """Bytes read in a second, with the best number of streams and lead of prefetches."""
        return max(self._read_rate(*way) for way in self._best_ways)

    def peak(self, instruction_set: str) -> float:
        """8-bit multiplications in a second."""
        return self._rate(f"multiply_rate_{instruction_set.replace('-', '_')}")

    def _read_rate(self, n_streams: int, lead: int) -> float:
        address, size = ctypes.c_void_p(self._bytes.ctypes.data), ctypes.c_size_t(self._SIZE)
        return self._rate("read_rate", address, size, n_streams, lead)

    def _rate(self, name: str, *arguments: object) -> float:
        function = self._library[name]
        function.restype = ctypes.c_double
        return float(function(*arguments, self._n_threads))
