"""Reading, the alphabet, fragments, splits and the bundled sets."""
