"""PCMP: pairs of distortions at equal PSNR, labelled by the votes of models."""
