"""KGACN: attention and convolution on a knowledge graph (Mao and others). See docs/models/kgacn.md."""
