"""bfloat16 about halves a training step where the hardware has it, and is ten times slower where it is emulated."""

import torch

CPU = torch.device("cpu")


def has_bfloat16(device: torch.device = CPU) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def quick_precision(device: torch.device = CPU) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


def quick_dtype() -> torch.dtype:
    """For frozen weights on the CPU."""
    return torch.bfloat16 if has_bfloat16() else torch.float32
