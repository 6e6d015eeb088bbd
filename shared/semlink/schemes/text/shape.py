"""The dimensions of SmolLM2-135M, and the fixed-point format in which semlink runs it."""

LAYERS, WIDTH, HIDDEN_WIDTH = 30, 576, 1536
HEADS, KEY_HEADS, HEAD_WIDTH = 9, 3, 64
ROPE_BASE, NORM_EPSILON = 100_000, 1e-5
ONE = 1 << 16
"""Every activation is an integer multiple of 1 / ONE."""
SCALE_ONE = 1 << 24
"""And the step of each row of 8-bit weights is one of 1 / SCALE_ONE."""
MAX_POSITIONS = 256
"""The prefix and the tokens after it."""
MATRICES = {
    "qkv": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "out": ("self_attn.o_proj",),
    "gate_up": ("mlp.gate_proj", "mlp.up_proj"),
    "down": ("mlp.down_proj",),
}
"""A layer's matrices in the graph, and those of the checkpoint that each stacks."""
NORMS = {"attention_norm": "input_layernorm", "mlp_norm": "post_attention_layernorm"}
