"""Training a codec against any distortion."""
