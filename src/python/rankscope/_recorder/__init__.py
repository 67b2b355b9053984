"""The PyTorch recorder. Its hooks only hand facts to the plugin, which keeps and writes them."""
