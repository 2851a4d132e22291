"""SR-KGA: sequence to sequence with a knowledge graph (Ren, Lyu and Zhang). See docs/models/sr_kga.md."""
