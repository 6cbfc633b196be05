"""Networks with one hidden layer, swept over their width. PyTorch loads only to train."""
