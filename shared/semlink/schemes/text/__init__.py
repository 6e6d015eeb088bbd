"""`text`: a text under a language model, or under Huffman's code or Brotli, on the digital link."""
