"""How the command, the benchmark and the demo load a model."""

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import speculative_llama

if TYPE_CHECKING:
    from speculative_llama import SpeculativeLlama

_CPUS = os.process_cpu_count() or 1
# Half of the processors, which are often two to a core, except on small machines.
THREADS = max(_CPUS // 2, min(_CPUS, 4))
CONTEXT = 4096


@dataclass(frozen=True)
class ModelSettings:
    """Plain values only, so that they travel as JSON."""

    model: str
    draft_model: str | None = None
    speculative: str = "auto"
    options: dict[str, str] = field(default_factory=dict)
    context: int | Literal["auto"] = CONTEXT
    batch: int = 512
    threads: int = THREADS
    gpu_layers: int = 0
    flash_attention: bool | Literal["auto"] = True
    verify_kernel: bool = True
    cost_profile: str | None = None

    def llama_arguments(self) -> dict[str, Any]:
        """For `Llama`. Its own defaults give batches more threads, which flatters speculation.

        It takes no "auto".
        """
        return {
            "model_path": self.model,
            "n_ctx": self.context,
            "n_batch": self.batch,
            "n_ubatch": self.batch,
            "n_threads": self.threads,
            "n_threads_batch": self.threads,
            "n_gpu_layers": self.gpu_layers,
            "flash_attn": self.flash_attention,
            "verbose": False,
        }

    def load_speculative(self) -> SpeculativeLlama:
        return speculative_llama.SpeculativeLlama(
            speculative=self.speculative,
            speculative_options=self.options,
            draft_model_path=self.draft_model,
            verify_kernel=self.verify_kernel,
            cost_profile=self.cost_profile,
            **self.llama_arguments(),
        )
