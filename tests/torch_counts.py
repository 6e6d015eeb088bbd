from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode


def by_torch(module, *inputs):
    """Its parameters and multiply-adds. torch's counter does not see into the CPU's fused attention."""
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        module.eval()(*inputs)
    return sum(parameter.numel() for parameter in module.parameters()), counter.get_total_flops() // 2
