"""The models that schemes run: pretrained checkpoints, ONNX graphs, and tasks."""
