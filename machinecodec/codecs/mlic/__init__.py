"""MLIC++ (Jiang et al., arXiv 2307.15421) at the paper's size and at a light one."""
