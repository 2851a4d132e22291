"""GraphSAGE, an outer product and a CNN (Liu, Wang and Pan, 2021). See docs/models/sage_cnn.md."""
