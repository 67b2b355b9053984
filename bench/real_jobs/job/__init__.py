"""The training program. It knows its plan and PyTorch, and nothing of what traces it."""
