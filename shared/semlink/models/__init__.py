"""Learned models: pretrained checkpoints, ONNX graphs, and the bundles of users' codecs."""
